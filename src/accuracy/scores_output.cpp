#include "accuracy/scores_output.h"

#include <algorithm>

#include "tasks/answer_output.h"
#include "tasks/output_shapes.h"
#include "tasks/scores.h"

namespace ferry::verification {

std::vector<LabelledLogits> ScoresOutput::logit_rows(const Sample& sample,
                                                     const Tensors& outputs) const {
  const Tensor& output = outputs.at(name);
  if (count_classes(output) == 0 ||
      std::max<std::size_t>(count_classes(output), 2) != classes.count()) {
    return {};
  }
  // A fixed batch is filled with copies of one image.
  std::vector<Logits> rows = logits_in(output, kind, sample.is_image ? 1 : SIZE_MAX);
  std::vector<LabelledLogits> result(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    result[i].logits = std::move(rows[i]);
    const int label = sample.classes.size() == rows.size() ? sample.classes[i] : -1;
    if (label >= 0 && static_cast<std::size_t>(label) < classes.count()) result[i].label = label;
  }
  return result;
}

std::optional<ScoresOutput> find_scores(ModelHeader header, Recipe recipe, const Tensors& outputs,
                                        std::optional<Recipe::Task> task,
                                        const std::vector<std::string>& synsets) {
  if (task && task != Recipe::Task::classify) return std::nullopt;
  header.outputs = actual_shapes(header.outputs, outputs);
  recipe.task = Recipe::Task::classify;
  const std::vector<TensorInfo> likeliest = likeliest_answers(header, recipe);
  if (likeliest.size() != 1) return std::nullopt;
  const std::string& name = likeliest.front().name;
  const std::size_t count = std::max<std::size_t>(count_classes(outputs.at(name)), 2);
  if (count_classes(outputs.at(name)) == 0) return std::nullopt;
  const OutputRange& range = header.ranges.at(name);
  const bool are_logits = known_scores(recipe.scores, range) == Recipe::Scores::logits;
  if (recipe.labels.size() != count) recipe.labels.clear();
  return ScoresOutput{name, are_logits ? Scores::logits : kind_of_scores(outputs.at(name)),
                      ClassNames(recipe.labels, count, synsets), task || range.is_softmax};
}

}  // namespace ferry::verification
