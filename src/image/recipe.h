// What ferry's own code needs to know about recipes, beyond the public header.
#pragma once

#include <array>
#include <string_view>

#include "ferry/recipe.h"

namespace ferry {

/// Throws if the recipe cannot be followed, naming the field as the JSON does.
void validate(const Recipe& recipe);

/// Whether the filter is widened when the picture shrinks.
bool antialiases(const Recipe::Resize& resize);

inline int channel_count(const Recipe& recipe) {
  return recipe.color == Recipe::Color::grey ? 1 : 3;
}

// The words that the JSON has for each enumeration, in the order of its values.
template <typename... Words>
constexpr auto word_list(Words... words) {
  return std::array{std::string_view(words)...};
}
constexpr auto words_for(DecodeOptions::Orientation) { return word_list("exif", "stored"); }
constexpr auto words_for(DecodeOptions::Transparency) {
  return word_list("white", "black", "drop");
}
constexpr auto words_for(Recipe::Color) { return word_list("rgb", "bgr", "grey"); }
constexpr auto words_for(Recipe::Resize::Rule) { return word_list("short_side", "stretch", "fit"); }
constexpr auto words_for(Recipe::Resize::Filter) {
  return word_list("nearest", "bilinear", "bicubic", "area", "lanczos");
}
constexpr auto words_for(Recipe::Resize::Arithmetic) {
  return word_list("pillow", "opencv", "torch", "torch_float");
}
constexpr auto words_for(Recipe::Resize::Rounding) { return word_list("torchvision", "detr"); }
constexpr auto words_for(Recipe::Head) {
  return word_list("auto", "detr", "detr_sigmoid", "rtdetr", "yolov5", "yolov8", "rows", "lists");
}
constexpr auto words_for(Recipe::Crop::Rounding) { return word_list("even", "down"); }
constexpr auto words_for(Recipe::Layout) { return word_list("nchw", "nhwc"); }
constexpr auto words_for(Recipe::Task) {
  return word_list("classify", "detect", "segment", "embed");
}

template <typename Enum>
std::string_view word_for(Enum value) {
  return words_for(value).at(static_cast<std::size_t>(value));
}

}  // namespace ferry
