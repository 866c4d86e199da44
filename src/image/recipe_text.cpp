// Writes a recipe as JSON.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <span>

#include "image/recipe.h"

namespace ferry {
namespace {

using Json = nlohmann::json;
using Resize = Recipe::Resize;

/// Writes an object's fields in the order in which they are added, for people to read and edit.
class ObjectText {
 public:
  ObjectText& add_text(std::string_view key, std::string_view json) {
    fields_.push_back(fmt::format("\"{}\": {}", key, json));
    return *this;
  }

  template <typename T>
  ObjectText& add(std::string_view key, const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return add_text(key, fmt::format("\"{}\"", word_for(value)));
    } else if constexpr (std::is_arithmetic_v<T>) {
      return add_text(key, fmt::to_string(value));
    } else if constexpr (std::is_same_v<T, ObjectText>) {
      return value.fields_.empty() ? *this : add_text(key, "{" + value.joined(", ") + "}");
    } else {
      return add_text(
          key, Json(value).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
    }
  }

  /// Unless it is 0, empty, or the first of its choices.
  template <typename T>
  ObjectText& add_if_set(std::string_view key, const T& value) {
    return value == T() ? *this : add(key, value);
  }

  std::string joined(std::string_view separator) const {
    return fmt::to_string(fmt::join(fields_, separator));
  }

 private:
  std::vector<std::string> fields_;
};

ObjectText text_of(const Recipe::Window& window) {
  ObjectText text;
  text.add("rule", window.rule);
  if (has_sizes(window)) {
    text.add("width", window.width).add("height", window.height);
  }
  text.add("anchor", window.anchor).add_if_set("x", window.x).add_if_set("y", window.y);
  return text.add_if_set("rounding", window.rounding).add_if_set("fill", window.fill);
}

ObjectText text_of(const Resize& resize) {
  ObjectText text;
  text.add("rule", resize.rule);
  if (resize.rule == Resize::Rule::short_side) {
    text.add("size", resize.size).add_if_set("max_size", resize.max_size);
  } else if (resize.rule != Resize::Rule::keep) {
    text.add("width", resize.width).add("height", resize.height);
  }
  if (resize.rule == Resize::Rule::short_side || resize.rule == Resize::Rule::fit) {
    text.add_if_set("rounding", resize.rounding).add_if_set("direction", resize.direction);
  }
  text.add_if_set("multiple", resize.multiple);
  text.add_if_set("multiple_rounding", resize.multiple_rounding);
  text.add("filter", resize.filter).add("antialias", antialiases(resize));
  return text.add("arithmetic", resize.arithmetic);
}

ObjectText text_of(const Recipe::Crop& crop) {
  ObjectText text;
  return text.add("width", crop.width).add("height", crop.height).add("rounding", crop.rounding);
}

ObjectText text_of(const Recipe::Letterbox& box) {
  ObjectText text;
  text.add_if_set("width", box.width).add_if_set("height", box.height);
  box.fill == Recipe::Letterbox::mean_fill ? text.add("fill", "mean") : text.add("fill", box.fill);
  return text.add_if_set("stride", box.stride).add_if_set("anchor", box.anchor);
}

void add_preprocessing(ObjectText& text, const Recipe& recipe) {
  const auto per_channel = [&](const std::array<double, 3>& numbers) {
    return fmt::format("[{}]", fmt::join(std::span(numbers).first(channel_count(recipe)), ", "));
  };
  text.add("orientation", recipe.decode.orientation);
  text.add("transparency", recipe.decode.transparency).add_if_set("depth", recipe.decode.depth);
  text.add("color", recipe.color);
  if (recipe.window) text.add("window", text_of(*recipe.window));
  if (recipe.resize) text.add("resize", text_of(*recipe.resize));
  if (recipe.crop) text.add("crop", text_of(*recipe.crop));
  if (recipe.letterbox) text.add("letterbox", text_of(*recipe.letterbox));
  text.add("scale", recipe.scale);
  text.add_text("mean", per_channel(recipe.mean)).add_text("std", per_channel(recipe.std));
  text.add("layout", recipe.layout).add("element_type", to_string(recipe.element_type));
}

}  // namespace

std::string recipe_json(const Recipe& recipe) {
  validate(recipe);
  ObjectText text;
  text.add("version", recipe_version).add_if_set("input", recipe.input);
  if (recipe.input == Recipe::Input::picture) add_preprocessing(text, recipe);
  text.add("task", recipe.task);
  text.add("outputs", ObjectText()
                          .add_if_set("answer", recipe.outputs.answer)
                          .add_if_set("boxes", recipe.outputs.boxes)
                          .add_if_set("classes", recipe.outputs.classes)
                          .add_if_set("masks", recipe.outputs.masks));
  text.add_if_set("scores", recipe.scores).add_if_set("head", recipe.head);
  text.add(
      "boxes",
      ObjectText().add_if_set("form", recipe.boxes.form).add_if_set("units", recipe.boxes.units));
  if (const auto& [count, values] = recipe.keypoints; count > 0)
    text.add("keypoints", ObjectText().add("count", count).add("values", values));
  text.add("labels", recipe.labels);
  if (recipe.input == Recipe::Input::text) {
    text.add("max_length", recipe.text.max_length).add_if_set("prefix", recipe.text.prefix);
    text.add("tokenizer", recipe.text.tokenizer);
  }
  return "{\n  " + text.joined(",\n  ") + "\n}";
}

}  // namespace ferry
