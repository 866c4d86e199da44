// What ferry's own code needs to know about recipes, beyond the public header.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "ferry/recipe.h"

namespace ferry {

constexpr int recipe_version = 2;

// What Recipe's own functions reach through the C interface.
Recipe load_recipe(const std::string& preset_or_path);
/// With a `folder`, the tokenizer may be the name of a file there.
Recipe parse_recipe(std::string_view json, const std::optional<std::filesystem::path>& folder = {});
std::string recipe_json(const Recipe& recipe);

/// Throws if the recipe cannot be followed, naming the field as the JSON does.
void validate(const Recipe& recipe);

/// Whether the filter is widened when the image shrinks.
bool antialiases(const Recipe::Resize& resize);

/// Whether somebody chose the task. `classify` and `raw` are also what a recipe has if nobody did.
bool states_task(const Recipe& recipe);

/// From the words of `--task`, `--head` and `--scores`, any of which may be empty.
Meaning parse_meaning(std::string_view task, std::string_view head, std::string_view scores = {});

/// As `--head` takes it: "ssd,xyxy,fractions".
std::string head_text(Recipe::Head head, const Recipe::Boxes& boxes);

/// Whether each answer is a list of objects.
inline bool finds_objects(Recipe::Task task) {
  return task == Recipe::Task::detect || task == Recipe::Task::pose || task == Recipe::Task::obb;
}

inline bool has_sizes(const Recipe::Window& window) {
  return window.rule == Recipe::Window::Rule::size || window.rule == Recipe::Window::Rule::padded;
}

inline bool is_grey(const Recipe& recipe) {
  return recipe.color == Recipe::Color::grey || recipe.color == Recipe::Color::grey3;
}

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
constexpr auto words_for(Recipe::Input) { return word_list("picture", "arrays", "text"); }
constexpr auto words_for(Recipe::Color) { return word_list("rgb", "bgr", "grey", "grey3"); }
constexpr auto words_for(Recipe::Anchor) {
  return word_list("center", "top_left", "top_right", "bottom_left", "bottom_right");
}
constexpr auto words_for(Recipe::Window::Rule) {
  return word_list("size", "short_side", "long_side", "padded");
}
constexpr auto words_for(Recipe::Resize::Rule) {
  return word_list("short_side", "stretch", "fit", "keep");
}
constexpr auto words_for(Recipe::Resize::Filter) {
  return word_list("nearest", "bilinear", "bicubic", "area", "lanczos");
}
constexpr auto words_for(Recipe::Resize::Arithmetic) {
  return word_list("pillow", "opencv", "torch", "torch_float");
}
constexpr auto words_for(Recipe::Resize::Rounding) {
  return word_list("torchvision", "detr", "nearest", "down", "exact");
}
constexpr auto words_for(Recipe::Resize::Direction) {
  return word_list("both", "shrink", "enlarge");
}
constexpr auto words_for(Recipe::Resize::MultipleRounding) {
  return word_list("nearest", "down", "up");
}
constexpr auto words_for(Recipe::Scores) {
  return word_list("auto", "logits", "probabilities", "log_probabilities");
}
constexpr auto words_for(Recipe::Head) {
  return word_list("auto", "detr", "detr_sigmoid", "rtdetr", "yolov5", "yolov8", "rows", "lists",
                   "ssd", "dense", "yolov7", "detection_output", "dets", "yolox", "yolo_nas",
                   "paddle");
}
constexpr auto words_for(Recipe::Boxes::Form) {
  return word_list("auto", "xyxy", "yxyx", "xywh", "cxcywh");
}
constexpr auto words_for(Recipe::Boxes::Units) { return word_list("auto", "pixels", "fractions"); }
constexpr auto words_for(Recipe::Crop::Rounding) { return word_list("even", "down"); }
constexpr auto words_for(Recipe::Layout) { return word_list("nchw", "nhwc"); }
constexpr auto words_for(Recipe::Task) {
  return word_list("classify", "detect", "segment", "embed", "multilabel", "regress", "raw", "pose",
                   "obb");
}

template <typename Enum>
std::string_view word_for(Enum value) {
  return words_for(value).at(static_cast<std::size_t>(value));
}

/// Sets `choice`, if the word is one of its own.
template <typename Enum>
bool take_word(std::string_view word, Enum& choice) {
  const auto words = words_for(choice);
  const auto* found = std::ranges::find(words, word);
  if (found != words.end()) choice = static_cast<Enum>(found - words.begin());
  return found != words.end();
}

}  // namespace ferry
