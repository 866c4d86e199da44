#include "passes/export/settle.h"

#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "base/error.h"
#include "image/recipe.h"
#include "tasks/answer.h"
#include "tasks/answer_output.h"
#include "tasks/layout_choice.h"
#include "tasks/scores.h"

namespace ferry::passes {
namespace {

using Task = Recipe::Task;

/// The outputs of the runs that had one sample each.
std::vector<Tensors> lone_answers(const verification::Recording& recording) {
  std::vector<Tensors> answers;
  for (const auto& answer : recording.answers) {
    const Tensors inputs = answer.sample.inputs();
    const auto is_lone = [](const auto& input) {
      return input.second.shape().size() != 4 || input.second.shape()[0] == 1;
    };
    if (std::ranges::all_of(inputs, is_lone)) answers.push_back(answer.outputs);
  }
  return answers;
}

bool reads_alike(const DetectorLayout& a, const DetectorLayout& b) {
  return std::tie(a.head, a.form, a.boxes.output, a.scores.output) ==
         std::tie(b.head, b.form, b.boxes.output, b.scores.output);
}

/// False for a model that gives no objects.
bool settle_layout(Recipe& recipe, const ModelHeader& header, std::span<const Tensors> answers) {
  if (answers.empty()) return finds_objects(recipe.task);
  const OutputReader reader(header, recipe);
  std::vector<DetectorLayout> fitting = reader.detector_layouts(answers.front());
  if (fitting.empty()) return false;
  bool has_boxes = false;
  for (const Tensors& outputs : answers) {
    std::vector<DetectorLayout> here = reader.detector_layouts(outputs);
    std::erase_if(here, [&](const DetectorLayout& layout) {
      return std::ranges::none_of(fitting, [&](auto& other) { return reads_alike(layout, other); });
    });
    // Finished rows show their units only when there is an object.
    const bool shows_units =
        !here.empty() &&
        (!here.front().classes || !reader.detect(outputs, geometry_of(1, 1, {}), {}).empty());
    if (shows_units || (!has_boxes && !here.empty())) fitting = std::move(here);
    has_boxes |= shows_units;
  }
  if (fitting.size() > 1) {
    refuse("its outputs can be read in {} ways; state the right one with {}", fitting.size(),
           flags_that_state(fitting));
  }
  const DetectorLayout& layout = fitting.front();
  recipe.head = layout.head;
  recipe.scores = layout.kind;
  recipe.outputs = {layout.scores.output, layout.boxes.output,
                    layout.classes.value_or(Columns()).output, layout.masks};
  for (std::string* name : {&recipe.outputs.boxes, &recipe.outputs.classes}) {
    if (*name == recipe.outputs.answer) name->clear();
  }
  if (has_boxes) recipe.boxes = {layout.form, layout.units};
  return true;
}

Recipe::Scores scores_in(const Recipe& recipe, const OutputRange& range, const Tensor& output) {
  const Recipe::Scores known = known_scores(recipe.scores, range);
  if (known != Recipe::Scores::automatic || output.size() == 0 ||
      (range.is_of_probabilities && recipe.task != Task::multilabel))
    return known;
  const std::vector<double> values = to_doubles(output);
  const auto [least, most] = std::ranges::minmax(values);
  if (recipe.task == Task::classify) {
    const std::int64_t length = row_length(output.shape()).value_or(1);
    const double total = std::accumulate(values.begin(), values.begin() + length, 0.0);
    return length > 1 && std::abs(total - 1) > 2e-3 ? Recipe::Scores::logits : known;
  }
  if (recipe.task == Task::segment && least >= 0) return known;
  return kind_of_scores(recipe.scores, range, recipe.outputs.answer, least, most, values.size());
}

}  // namespace

Recipe settled(Recipe recipe, const ModelHeader& header, const verification::Recording& recording) {
  if (recipe.task == Task::raw) return recipe;
  const TaskDefinition& task = definition_of(recipe.task);
  if (task.locates() && settle_layout(recipe, header, lone_answers(recording))) return recipe;
  const TensorInfo answer = answer_output(header, recipe);
  recipe.outputs.answer = answer.name;
  const OutputRange& range = header.ranges.at(answer.name);
  if (task.has_scores && ir::is_float(answer.type) && !range.is_index) {
    recipe.scores =
        recording.answers.empty()
            ? known_scores(recipe.scores, range)
            : scores_in(recipe, range, recording.answers.back().outputs.at(answer.name));
  }
  const OutputReader suits_the_labels(header, recipe);
  return recipe;
}

}  // namespace ferry::passes
