// Reads a recipe from JSON.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/tensor.h"
#include "formats/unicode.h"
#include "image/labels.h"
#include "image/recipe.h"
#include "image/strict_json.h"

namespace ferry {
namespace {

using Json = nlohmann::json;
using Resize = Recipe::Resize;

/// One JSON object of a recipe. Reading a field that is absent or null leaves its default.
class Fields {
 public:
  Fields(const Json& object, std::string prefix) : object_(object), prefix_(std::move(prefix)) {}

  const Json* find(const std::string& key) {
    if (std::ranges::count(known_, key) == 0) known_.push_back(key);
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  [[noreturn]] void expected(const std::string& key, std::string_view what) const {
    refuse("the recipe's \"{}{}\" is {}; expected {}", prefix_, key,
           object_.contains(key) ? excerpt(object_.at(key)) : "missing", what);
  }

  void read(const std::string& key, int& number, bool required = false) {
    const Json* value = find(key);
    if (value == nullptr && !required) return;
    const double found = value != nullptr && value->is_number() ? value->get<double>() : NAN;
    if (found != std::floor(found)) expected(key, "a whole number");
    if (std::abs(found) > 1e9) expected(key, "a far smaller number");
    number = static_cast<int>(found);
  }

  void read(const std::string& key, double& number) {
    const Json* value = find(key);
    if (value == nullptr) return;
    if (!value->is_number()) expected(key, "a number");
    number = value->get<double>();
  }

  void read(const std::string& key, std::array<double, 3>& numbers, int channels) {
    const Json* value = find(key);
    if (value == nullptr) return;
    const Json list = value->is_array() ? *value : Json::array({*value});
    if ((list.size() != 1 && std::ssize(list) != channels) ||
        !std::all_of(list.begin(), list.end(), [](const Json& n) { return n.is_number(); })) {
      expected(key, channels == 1 ? "one number, as the color is grey" : "one number or three");
    }
    for (std::size_t c = 0; c < 3; ++c) numbers[c] = list[c % list.size()].get<double>();
  }

  template <typename Enum>
  void read_word(const std::string& key, Enum& choice) {
    const Json* value = find(key);
    if (value == nullptr) return;
    if (take_word(value->is_string() ? value->get<std::string>() : "", choice)) return;
    expected(key, fmt::format("one of {}", fmt::join(words_for(choice), ", ")));
  }

  void read(const std::string& key, std::string& name) {
    const Json* value = find(key);
    if (value == nullptr) return;
    if (!value->is_string()) expected(key, "a name in quotes");
    name = value->get<std::string>();
  }

  std::optional<Fields> step(const std::string& key) {
    const Json* value = find(key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_object()) expected(key, "an object in braces");
    return Fields(*value, key + ".");
  }

  void refuse_unknown_keys() const {
    for (const auto& item : object_.items()) {
      if (std::ranges::count(known_, item.key()) > 0) continue;
      refuse("the recipe has the key {}, which means nothing there; expected one of {}",
             excerpt(prefix_ + item.key()), fmt::join(known_, ", "));
    }
  }

 private:
  const Json& object_;
  std::string prefix_;
  std::vector<std::string> known_;
};

Resize read_resize(Fields& fields) {
  Resize resize;
  fields.read_word("rule", resize.rule);
  if (resize.rule == Resize::Rule::short_side) {
    fields.read("size", resize.size, /*required=*/true);
    fields.read("max_size", resize.max_size);
  } else if (resize.rule != Resize::Rule::keep) {
    fields.read("width", resize.width, /*required=*/true);
    fields.read("height", resize.height, /*required=*/true);
  }
  if (resize.rule == Resize::Rule::short_side || resize.rule == Resize::Rule::fit) {
    fields.read_word("rounding", resize.rounding);
    fields.read_word("direction", resize.direction);
  }
  fields.read("multiple", resize.multiple, /*required=*/resize.rule == Resize::Rule::keep);
  fields.read_word("multiple_rounding", resize.multiple_rounding);
  fields.read_word("filter", resize.filter);
  fields.read_word("arithmetic", resize.arithmetic);
  if (const Json* antialias = fields.find("antialias")) {
    if (!antialias->is_boolean()) fields.expected("antialias", "true or false");
    resize.antialias = antialias->get<bool>();
    if (resize.antialias != antialiases(resize) && resize.filter != Resize::Filter::nearest) {
      fields.expected("antialias", fmt::format("{} with {} arithmetic, which has no choice",
                                               antialiases(resize), word_for(resize.arithmetic)));
    }
  }
  resize.antialias = antialiases(resize);
  fields.refuse_unknown_keys();
  return resize;
}

Recipe::Window read_window(Fields& fields) {
  Recipe::Window window;
  fields.read_word("rule", window.rule);
  if (has_sizes(window)) {
    fields.read("width", window.width, /*required=*/true);
    fields.read("height", window.height, /*required=*/true);
  }
  fields.read_word("anchor", window.anchor);
  fields.read("x", window.x);
  fields.read("y", window.y);
  fields.read_word("rounding", window.rounding);
  fields.read("fill", window.fill);
  fields.refuse_unknown_keys();
  return window;
}

Recipe::Letterbox read_letterbox(Fields& fields) {
  Recipe::Letterbox box;
  fields.read("stride", box.stride);
  fields.read("width", box.width, /*required=*/box.stride == 0);
  fields.read("height", box.height, /*required=*/box.stride == 0);
  if (const Json* fill = fields.find("fill"); fill != nullptr && *fill == "mean") {
    box.fill = Recipe::Letterbox::mean_fill;
  } else {
    fields.read("fill", box.fill);
    if (box.fill < 0) fields.expected("fill", "0 to 255, or \"mean\"");
  }
  fields.read_word("anchor", box.anchor);
  fields.refuse_unknown_keys();
  return box;
}

void read_geometry(Fields& fields, Recipe& recipe) {
  if (auto window = fields.step("window")) recipe.window = read_window(*window);
  if (auto resize = fields.step("resize")) recipe.resize = read_resize(*resize);
  if (auto crop = fields.step("crop")) {
    recipe.crop = Recipe::Crop{};
    crop->read("width", recipe.crop->width, /*required=*/true);
    crop->read("height", recipe.crop->height, /*required=*/true);
    crop->read_word("rounding", recipe.crop->rounding);
    crop->refuse_unknown_keys();
  }
  if (auto letterbox = fields.step("letterbox")) recipe.letterbox = read_letterbox(*letterbox);
}

void read_values(Fields& fields, Recipe& recipe) {
  fields.read("scale", recipe.scale);
  fields.read("mean", recipe.mean, channel_count(recipe));
  fields.read("std", recipe.std, channel_count(recipe));
  fields.read_word("layout", recipe.layout);
  if (const Json* name = fields.find("element_type")) {
    const auto type = element_type_named(name->is_string() ? name->get<std::string>() : "");
    if (!type) fields.expected("element_type", "a type such as float32, float16 or uint8");
    recipe.element_type = *type;
  }
}

Recipe::Text read_text(Fields& fields, const std::optional<std::filesystem::path>& folder) {
  Recipe::Text text;
  fields.read("max_length", text.max_length, /*required=*/true);
  fields.read("prefix", text.prefix);
  fields.read("tokenizer", text.tokenizer);
  if (trimmed(text.tokenizer).starts_with('{')) return text;
  if (!folder || text.tokenizer.empty())
    fields.expected("tokenizer",
                    "the text of a tokenizer.json, or in a recipe's own file its name");
  text.tokenizer = read_text_file(*folder / detail::path_from_utf8(text.tokenizer));
  return text;
}

void read_meaning(Fields& fields, Recipe& recipe) {
  if (recipe.origin.version > 1) recipe.task = Recipe::Task::raw;
  recipe.origin.names_task = fields.find("task") != nullptr;
  fields.read_word("task", recipe.task);
  if (auto outputs = fields.step("outputs")) {
    outputs->read("answer", recipe.outputs.answer);
    outputs->read("boxes", recipe.outputs.boxes);
    outputs->read("classes", recipe.outputs.classes);
    outputs->read("masks", recipe.outputs.masks);
    outputs->refuse_unknown_keys();
  }
  fields.read_word("scores", recipe.scores);
  fields.read_word("head", recipe.head);
  if (auto boxes = fields.step("boxes")) {
    boxes->read_word("form", recipe.boxes.form);
    boxes->read_word("units", recipe.boxes.units);
    boxes->refuse_unknown_keys();
  }
  if (auto keypoints = fields.step("keypoints")) {
    keypoints->read("count", recipe.keypoints.count, /*required=*/true);
    keypoints->read("values", recipe.keypoints.values);
    keypoints->refuse_unknown_keys();
  }
  if (const Json* labels = fields.find("labels")) {
    if (!labels->is_array()) fields.expected("labels", "a list of names");
    recipe.labels = names_in_list(*labels);
  }
}

}  // namespace

Recipe parse_recipe(std::string_view json, const std::optional<std::filesystem::path>& folder) {
  Json object;
  try {
    object = parse_strictly(json, /*throw_on_syntax=*/true);
  } catch (const Json::exception& error) {
    // Without the library's error number, or its echo of bytes that may not be text.
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read")).substr(reason.find("] ") + 2, 200);
    refuse("the recipe is not valid JSON: {}", reason);
  }
  if (!object.is_object())
    refuse("the recipe is {}; expected an object in braces", excerpt(object));

  Fields fields(object, "");
  int version = 0;
  fields.read("version", version);
  if (version > recipe_version) {
    refuse("the recipe has version {}, and this ferry reads up to version {}; upgrade ferry",
           version, recipe_version);
  }
  if (version < 1) fields.expected("version", "1 or 2");

  Recipe recipe;
  recipe.origin.version = version;
  fields.read_word("input", recipe.input);
  if (recipe.input == Recipe::Input::picture) {
    fields.read_word("orientation", recipe.decode.orientation);
    fields.read_word("transparency", recipe.decode.transparency);
    fields.read("depth", recipe.decode.depth);
    fields.read_word("color", recipe.color);
    read_geometry(fields, recipe);
    read_values(fields, recipe);
  }
  if (recipe.input == Recipe::Input::text) recipe.text = read_text(fields, folder);
  read_meaning(fields, recipe);
  fields.refuse_unknown_keys();
  validate(recipe);
  return recipe;
}

}  // namespace ferry
