#include "tasks/answer_output.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "image/recipe.h"
#include "model_file/input_check.h"
#include "tasks/output_shapes.h"
#include "tasks/task.h"

namespace ferry {

std::optional<std::int64_t> row_length(const Shape& shape) {
  if (shape.empty()) return 1;
  std::int64_t length = 1;
  bool has_dynamic_axis = false;
  for (const std::int64_t size : std::span(shape).subspan(shape.size() > 1 ? 1 : 0)) {
    if (size == 0 || (size > 1 && length > 1)) return std::nullopt;
    has_dynamic_axis = has_dynamic_axis || size < 0;
    length = std::max(length, size);
  }
  return has_dynamic_axis && length == 1 ? -1 : length;
}

std::vector<TensorInfo> likeliest_answers(const ModelHeader& header, const Recipe& recipe) {
  const TaskDefinition& task = definition_of(recipe.task);
  if (task.rank_output == nullptr) return {};
  std::vector<TensorInfo> likeliest;
  int best = 1;
  for (const TensorInfo& output : header.outputs) {
    if (!recipe.outputs.answer.empty() && output.name != recipe.outputs.answer) continue;
    const int rank = task.rank_output(output, header.ranges.at(output.name), recipe);
    if (rank > best) likeliest.clear();
    best = std::max(best, rank);
    const bool is_listed = std::ranges::count(likeliest, output.name, &TensorInfo::name) > 0;
    if (rank == best && !is_listed) likeliest.push_back(output);
  }
  return likeliest;
}

TensorInfo answer_output(const ModelHeader& header, const Recipe& recipe) {
  check_output_names(header.outputs, recipe);
  const std::vector<TensorInfo> likeliest = likeliest_answers(header, recipe);
  if (likeliest.empty())
    refuse("gives {}, {}", describe(header.outputs), definition_of(recipe.task).expected);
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
