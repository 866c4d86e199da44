#include "tasks/answer_output.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "image/recipe.h"
#include "model_file/input_check.h"
#include "tasks/floats.h"
#include "tasks/output_shapes.h"

namespace ferry {
namespace {

using Task = Recipe::Task;

/// How much an output looks like the answer; 0 if it cannot be that.
int promise_as_planes(const TensorInfo& output, const Recipe& recipe) {
  const Shape shape = output.shape.value_or(Shape(4, -1));
  const bool is_float = holds_floats(output.type);
  if (shape.size() > 4 || shape.size() < (is_float ? 3 : 2)) return 0;
  const auto labels = std::ssize(recipe.labels);
  const auto suits = [&](std::int64_t channels) {
    return channels < 0 || channels == labels || (channels == 1 && labels == 2);
  };
  const bool suits_labels = labels == 0 || !is_float ||
                            (shape.size() == 3 ? labels <= 2 : suits(shape[1]) || suits(shape[3]));
  return 1 + 4 * suits_labels + 2 * !is_named(output, "aux") + (shape.size() == 4);
}

int promise_as_row(const TensorInfo& output, const OutputRange& range, const Recipe& recipe) {
  if (!holds_floats(output.type)) return 0;
  const std::optional<std::int64_t> length = output.shape ? row_length(*output.shape) : -1;
  if (recipe.task == Task::embed) return length ? 2 + is_named(output, "embed") : 1;
  const bool suits_labels = length == std::ssize(recipe.labels);
  if (recipe.task == Task::regress) return length ? 2 + suits_labels : 1;
  if (!length) return 0;
  const bool is_named_so =
      !is_named(output, "aux") && (is_named(output, "logit") || is_named(output, "prob"));
  if (recipe.origin.version == 1 && recipe.task == Task::classify) {
    return 1 + 2 * suits_labels + (is_named_so || range.is_probability() || range.is_logarithm);
  }
  // A Softmax alone may be a model's attention, and a Sigmoid its confidence.
  return 1 + 4 * suits_labels + 2 * is_named_so +
         (range.is_softmax && (suits_labels || is_named_so));
}

std::string_view expected_for(Task task) {
  if (task == Task::segment) {
    return "which fits no segmentation layout that ferry knows: scores as floats "
           "[1,classes,height,width], classes as integers [1,height,width], or a detector's masks";
  }
  if (task == Task::classify || task == Task::multilabel) {
    return "expected class scores as floats of shape [batch,classes]; if it is not a classifier, "
           "say so with --task";
  }
  return "expected floats of shape [batch,values]";
}

}  // namespace

std::optional<std::int64_t> row_length(const Shape& shape) {
  if (shape.empty()) return 1;
  std::int64_t length = 1;
  bool has_free_axis = false;
  for (const std::int64_t size : std::span(shape).subspan(shape.size() > 1 ? 1 : 0)) {
    if (size == 0 || (size > 1 && length > 1)) return std::nullopt;
    has_free_axis = has_free_axis || size < 0;
    length = std::max(length, size);
  }
  return has_free_axis && length == 1 ? -1 : length;
}

std::vector<TensorInfo> likeliest_answers(const ModelHeader& header, const Recipe& recipe) {
  std::vector<TensorInfo> likeliest;
  int best = 1;
  for (const TensorInfo& output : header.outputs) {
    if (!recipe.outputs.answer.empty() && output.name != recipe.outputs.answer) continue;
    const int promise = recipe.task == Task::segment
                            ? promise_as_planes(output, recipe)
                            : promise_as_row(output, header.ranges.at(output.name), recipe);
    if (promise > best) likeliest.clear();
    best = std::max(best, promise);
    const bool is_listed = std::ranges::count(likeliest, output.name, &TensorInfo::name) > 0;
    if (promise == best && !is_listed) likeliest.push_back(output);
  }
  return likeliest;
}

TensorInfo answer_output(const ModelHeader& header, const Recipe& recipe) {
  check_output_names(header.outputs, recipe);
  const std::vector<TensorInfo> likeliest = likeliest_answers(header, recipe);
  if (likeliest.empty())
    refuse("gives {}, {}", describe(header.outputs), expected_for(recipe.task));
  if (likeliest.size() > 1) {
    refuse(
        "gives {}, and any of those could be the answer for the task {}; name one with --answer, "
        "or under \"outputs\" in the recipe",
        describe(likeliest), word_for(recipe.task));
  }
  return likeliest.front();
}

void check_output_names(const std::vector<TensorInfo>& outputs, const Recipe& recipe) {
  const auto& [answer, boxes, classes, masks] = recipe.outputs;
  for (const std::string& name : {answer, boxes, classes, masks}) {
    if (name.empty() || std::ranges::count(outputs, name, &TensorInfo::name) > 0) continue;
    refuse("has no output \"{}\", which --answer or the recipe's \"outputs\" names; it gives {}",
           name, describe(outputs));
  }
}

}  // namespace ferry
