// A recipe crosses the C interface field by field, and both sides go by this one list.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "ferry/detail/calls.h"

namespace ferry::detail {

/// Calls `visit(name, member)`. An optional part comes before its own members, which are left out
/// if it is empty after that call.
template <typename AnyRecipe, typename Visit>
void for_each_field(AnyRecipe& recipe, Visit&& visit) {
  visit("input", recipe.input);
  visit("decode.orientation", recipe.decode.orientation);
  visit("decode.transparency", recipe.decode.transparency);
  visit("decode.depth", recipe.decode.depth);
  visit("color", recipe.color);
  visit("window", recipe.window);
  if (auto& window = recipe.window) {
    visit("window.rule", window->rule);
    visit("window.width", window->width);
    visit("window.height", window->height);
    visit("window.anchor", window->anchor);
    visit("window.x", window->x);
    visit("window.y", window->y);
    visit("window.rounding", window->rounding);
    visit("window.fill", window->fill);
  }
  visit("resize", recipe.resize);
  if (auto& resize = recipe.resize) {
    visit("resize.rule", resize->rule);
    visit("resize.size", resize->size);
    visit("resize.max_size", resize->max_size);
    visit("resize.width", resize->width);
    visit("resize.height", resize->height);
    visit("resize.filter", resize->filter);
    visit("resize.antialias", resize->antialias);
    visit("resize.arithmetic", resize->arithmetic);
    visit("resize.rounding", resize->rounding);
    visit("resize.direction", resize->direction);
    visit("resize.multiple", resize->multiple);
    visit("resize.multiple_rounding", resize->multiple_rounding);
  }
  visit("crop", recipe.crop);
  if (auto& crop = recipe.crop) {
    visit("crop.width", crop->width);
    visit("crop.height", crop->height);
    visit("crop.rounding", crop->rounding);
  }
  visit("letterbox", recipe.letterbox);
  if (auto& letterbox = recipe.letterbox) {
    visit("letterbox.width", letterbox->width);
    visit("letterbox.height", letterbox->height);
    visit("letterbox.fill", letterbox->fill);
    visit("letterbox.stride", letterbox->stride);
    visit("letterbox.anchor", letterbox->anchor);
  }
  visit("scale", recipe.scale);
  visit("mean.0", recipe.mean[0]);
  visit("mean.1", recipe.mean[1]);
  visit("mean.2", recipe.mean[2]);
  visit("std.0", recipe.std[0]);
  visit("std.1", recipe.std[1]);
  visit("std.2", recipe.std[2]);
  visit("layout", recipe.layout);
  visit("element_type", recipe.element_type);
  visit("task", recipe.task);
  visit("outputs.answer", recipe.outputs.answer);
  visit("outputs.boxes", recipe.outputs.boxes);
  visit("outputs.classes", recipe.outputs.classes);
  visit("outputs.masks", recipe.outputs.masks);
  visit("scores", recipe.scores);
  visit("head", recipe.head);
  visit("boxes.form", recipe.boxes.form);
  visit("boxes.units", recipe.boxes.units);
  visit("labels", recipe.labels);
  visit("text.tokenizer", recipe.text.tokenizer);
  visit("text.max_length", recipe.text.max_length);
  visit("text.prefix", recipe.text.prefix);
  visit("keypoints.count", recipe.keypoints.count);
  visit("keypoints.values", recipe.keypoints.values);
  visit("origin.file", recipe.origin.file);
  visit("origin.version", recipe.origin.version);
  visit("origin.names_task", recipe.origin.names_task);
}

using Texts = std::vector<std::string>;

template <typename T>
constexpr bool holds_texts = std::is_same_v<T, Texts> || std::is_same_v<T, std::string> ||
                             std::is_same_v<T, std::filesystem::path>;

inline Texts texts_of(const Texts& field) { return field; }
inline Texts texts_of(const std::string& field) { return {field}; }
inline Texts texts_of(const std::filesystem::path& field) { return {to_utf8(field)}; }

inline void assign(Texts& field, Texts texts) { field = std::move(texts); }
inline void assign(std::string& field, Texts texts) { field = texts.at(0); }
inline void assign(std::filesystem::path& field, Texts texts) {
  field = path_from_utf8(texts.at(0));
}

template <typename T>
double number_of(const T& field) {
  if constexpr (std::is_enum_v<T>) {
    return static_cast<int>(field);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return field;
  } else {
    return field.has_value();
  }
}

template <typename T>
void assign(T& field, double number) {
  if constexpr (std::is_enum_v<T>) {
    field = static_cast<T>(static_cast<int>(number));
  } else if constexpr (std::is_arithmetic_v<T>) {
    field = static_cast<T>(number);
  } else if (number == 0) {
    field.reset();
  } else if (!field) {
    field = typename T::value_type();
  }
}

template <typename AnyRecipe>
Owned<ferry_recipe> send_recipe(const AnyRecipe& recipe) {
  auto handle = make<ferry_recipe>(ferry_recipe_create);
  for_each_field(recipe, [&](const char* name, const auto& field) {
    if constexpr (holds_texts<std::decay_t<decltype(field)>>) {
      const Texts texts = texts_of(field);
      const TextList list(texts);
      check(ferry_recipe_set_texts(handle.get(), name, &list));
    } else {
      check(ferry_recipe_set_number(handle.get(), name, number_of(field)));
    }
  });
  return handle;
}

template <typename AnyRecipe>
AnyRecipe receive_recipe(const ferry_recipe& handle) {
  AnyRecipe recipe;
  for_each_field(recipe, [&](const char* name, auto& field) {
    if constexpr (holds_texts<std::decay_t<decltype(field)>>) {
      assign(field, texts_from(ferry_recipe_get_texts, &handle, name));
    } else {
      double number = 0;
      check(ferry_recipe_get_number(&handle, name, &number));
      assign(field, number);
    }
  });
  return recipe;
}

}  // namespace ferry::detail
