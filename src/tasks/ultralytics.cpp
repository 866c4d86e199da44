#include "tasks/ultralytics.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/log.h"
#include "base/rows.h"
#include "formats/unicode.h"
#include "image/recipe.h"

namespace ferry {
namespace {

using Resize = Recipe::Resize;

std::string_view value_of(const ModelHeader& header, const std::string& key) {
  const auto found = header.metadata.find(key);
  return found == header.metadata.end() ? std::string_view() : found->second;
}

bool is_theirs(const ModelHeader& header) {
  return header.metadata.contains("names") && header.metadata.contains("stride");
}

bool says(const ModelHeader& header, const std::string& key, std::string_view words) {
  return value_of(header, key).find(words) != std::string_view::npos;
}

bool has_nms(const ModelHeader& header) { return says(header, "args", "'nms': True"); }

/// Older exports name no head, and only the model's file: rtdetr-l, rt-detr-l or RT-DETR.
bool is_rtdetr(const ModelHeader& header) {
  std::string letters;
  for (const char* key : {"head", "description"}) {
    const std::string_view text = value_of(header, key);
    for (const unsigned char letter : text) {
      if (letter != '-' && letter != '_') letters += static_cast<char>(std::tolower(letter));
    }
  }
  return letters.find("rtdetr") != std::string::npos;
}

/// Reads the few kinds of Python literal that the metadata holds.
class Literal {
 public:
  Literal(const ModelHeader& header, std::string key)
      : key_(std::move(key)), rest_(value_of(header, key_)) {}

  /// "32", or "[480, 640]".
  std::vector<int> numbers() {
    if (!take('[') && !take('(')) return {number()};
    std::vector<int> list = {number()};
    while (take(',')) list.push_back(number());
    return list;
  }

  /// "{0: 'cat', 1: 'dog'}", or "['cat', 'dog']".
  std::vector<std::string> names() {
    const bool is_dict = take('{');
    if (!is_dict) expect('[');
    std::map<int, std::string> by_class;
    do {
      int index = static_cast<int>(by_class.size());
      if (is_dict) {
        index = number();
        expect(':');
      }
      by_class[index] = text();
    } while (take(','));
    expect(is_dict ? '}' : ']');
    std::vector<std::string> list;
    for (auto& [index, name] : by_class) {
      if (index != std::ssize(list)) refuse("\"{}\" has no class {}", key_, list.size());
      list.push_back(std::move(name));
    }
    return list;
  }

 private:
  bool take(char letter) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char letter) {
    if (!take(letter)) refuse_here(fmt::format("'{}'", letter));
  }

  [[noreturn]] void refuse_here(std::string_view expected) const {
    refuse("\"{}\" has \"{}\", expected {}", key_, rest_.substr(0, 20), expected);
  }

  int number(int base = 10, std::size_t most_digits = 9) {
    take(' ');
    int value = 0;
    const char* start = rest_.data();
    const auto [end, error] =
        std::from_chars(start, start + std::min(most_digits, rest_.size()), value, base);
    if (error != std::errc() || value < 0) refuse_here("a number");
    rest_.remove_prefix(end - start);
    return value;
  }

  char next() {
    if (rest_.empty()) refuse_here("a closing quote");
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  std::string text() {
    const char quote = take('\'') ? '\'' : '"';
    if (quote == '"' && !take('"')) return std::to_string(number());
    std::string name;
    for (char letter = next(); letter != quote; letter = next()) {
      name += letter == '\\' ? escaped(next()) : std::string(1, letter);
    }
    return as_valid_utf8(name);
  }

  std::string escaped(char letter) {
    switch (letter) {
      case 'n': return "\n";
      case 'r': return "\r";
      case 't': return "\t";
      case 'x': return utf8_of(number(16, 2));
      case 'u': return utf8_of(number(16, 4));
      case 'U': return utf8_of(number(16, 8));
      default: return {letter};
    }
  }

  std::string key_;
  std::string_view rest_;
};

Recipe recipe_of(const ModelHeader& header) {
  const TensorInfo& input = header.inputs.front();
  const Shape& shape = *input.shape;
  const bool is_dynamic = shape[2] < 0 || shape[3] < 0;
  std::vector<int> size = {static_cast<int>(shape[2]), static_cast<int>(shape[3])};
  if (is_dynamic) {
    size =
        header.metadata.contains("imgsz") ? Literal(header, "imgsz").numbers() : std::vector{640};
  }
  const int height = size.front();
  const int width = size.back();

  Recipe recipe;
  recipe.decode.transparency = DecodeOptions::Transparency::drop;  // As cv2.imread does.
  recipe.color = shape[1] == 1 ? Recipe::Color::grey : Recipe::Color::rgb;
  recipe.element_type = input.type;
  recipe.labels = Literal(header, "names").names();
  recipe.resize = {.rule = Resize::Rule::stretch, .width = width, .height = height};
  recipe.origin.names_task = true;
  const std::string_view task = value_of(header, "task");
  if (task == "classify") {
    if (width == height) recipe.resize = {.size = width};
    recipe.crop = {.width = width, .height = height};
    return recipe;
  }
  recipe.resize->antialias = false;
  recipe.resize->arithmetic = Resize::Arithmetic::opencv;
  recipe.task = task == "semantic" ? Recipe::Task::segment : Recipe::Task::detect;
  if (task == "pose" || task == "obb") {
    take_word(task, recipe.task);
    recipe.head = Recipe::Head::yolov8;
  }
  if (task == "pose") {
    const std::vector<int> sizes = Literal(header, "kpt_shape").numbers();
    recipe.keypoints = {sizes.front(), sizes.back()};
  }
  if (is_rtdetr(header)) {
    recipe.head = Recipe::Head::rtdetr;
    return recipe;
  }
  if (says(header, "end2end", "True") || has_nms(header)) recipe.head = Recipe::Head::rows;
  recipe.resize->rule = Resize::Rule::fit;
  recipe.letterbox = {.width = width, .height = height};
  if (is_dynamic) recipe.letterbox->stride = Literal(header, "stride").numbers().back();
  return recipe;
}

}  // namespace

std::optional<Recipe> ultralytics_recipe(const ModelHeader& header) {
  if (!is_theirs(header) || header.inputs.size() != 1) return std::nullopt;
  const auto rank = [](const TensorInfo& info) { return info.shape.value_or(Shape()).size(); };
  // YOLOv5 names no task, and its classifiers take their images in another way.
  const bool is_old_classifier =
      !header.metadata.contains("task") && !header.outputs.empty() && rank(header.outputs[0]) == 2;
  if (rank(header.inputs.front()) != 4 || is_old_classifier) return std::nullopt;
  try {
    Recipe recipe = recipe_of(header);
    validate(recipe);
    return recipe;
  } catch (const Error& error) {
    log::warning(
        fmt::format("{}: its Ultralytics metadata is left out: {}", header.name, error.what()));
    return std::nullopt;
  }
}

std::size_t ultralytics_batch_limit(const ModelHeader& header) {
  if (!is_theirs(header) || !has_nms(header) || header.inputs.size() != 1) return 0;
  const Shape shape = header.inputs[0].shape.value_or(Shape());
  if (shape.size() != 4 || shape[0] >= 0) return 0;
  const std::string_view text = value_of(header, "batch");
  std::size_t batch = 1;
  std::from_chars(text.data(), text.data() + text.size(), batch);
  return std::max<std::size_t>(batch, 1);
}

Tensors run_within_batch_limit(const Tensors& inputs, std::size_t limit,
                               const std::function<Tensors(const Tensors&)>& run) {
  std::optional<Tensors> outputs = run_in_pieces(inputs, limit, run);
  if (!outputs) refuse("its NMS was exported for a batch of {}; give it no more", limit);
  return std::move(*outputs);
}

void refuse_other_ultralytics_task(const ModelHeader& header, Recipe::Task wanted) {
  const std::string_view task = value_of(header, "task");
  if (!is_theirs(header) || task.empty() || task == word_for(wanted)) return;
  if (task == "detect" || task == "segment" || task == "semantic") return;
  refuse("is an Ultralytics model for the task \"{}\", and its outputs cannot be read for {}", task,
         word_for(wanted));
}

}  // namespace ferry
