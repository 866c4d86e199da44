#include "tasks/row_reader.h"

#include <algorithm>

#include "base/elements.h"
#include "base/error.h"
#include "base/tensor.h"
#include "tasks/answer_output.h"
#include "tasks/scores.h"
#include "tasks/task.h"

namespace ferry {

using Task = Recipe::Task;

RowReader::RowReader(const ModelHeader& header, Recipe recipe)
    : model_name_(header.name),
      recipe_(std::move(recipe)),
      output_(about(model_name_, [&] { return answer_output(header, recipe_); })),
      range_(header.ranges.at(output_.name)) {
  // A 1-D output's only axis may be a fixed batch.
  const bool is_list = output_.shape && output_.shape->size() == 1 && recipe_.labels.size() == 1;
  if (output_.shape && !is_list && row_length(*output_.shape) > 0) {
    check_label_count(*row_length(*output_.shape));
  }
}

void RowReader::check_label_count(std::int64_t length) const {
  if (recipe_.task == Task::embed || recipe_.labels.empty()) return;
  if (std::ssize(recipe_.labels) == length) return;
  const bool is_regression = recipe_.task == Task::regress;
  refuse("{}: output \"{}\" has {} {}, but there are {} labels; give one label for each{}",
         model_name_, output_.name, length, is_regression ? "values" : "classes",
         recipe_.labels.size(), is_regression ? ", in order" : " class, in class order");
}

std::int64_t RowReader::length_in(const Tensor& output) const {
  const bool is_squeezed =
      output.shape().size() == 1 && recipe_.task != Task::embed &&
      (recipe_.labels.size() == 1 || (recipe_.labels.empty() && output_.shape == Shape{-1}));
  if (is_squeezed) return 1;
  if (const std::optional<std::int64_t> length = row_length(output.shape())) return *length;
  const bool is_flattened = recipe_.task == Task::embed || recipe_.task == Task::regress;
  if (is_flattened && output.size() > 0) return output.size() / output.shape()[0];
  refuse("{}: output \"{}\" is {}, expected {} of shape [batch,n]", model_name_, output_.name,
         describe(output), recipe_.task == Task::regress ? "values" : "class scores");
}

void RowReader::make_probabilities(Row& row) const {
  if (recipe_.task == Task::classify && recipe_.scores != Recipe::Scores::probabilities) {
    return make_distribution(row, recipe_.scores, range_);
  }
  const auto [least, most] = std::ranges::minmax(row);
  const Recipe::Scores kind = about(model_name_, [&] {
    return kind_of_scores(recipe_.scores, range_, output_.name, least, most, row.size());
  });
  for (double& score : row) score = probability_from(score, kind);
}

std::vector<RowReader::Row> RowReader::rows(const Tensors& outputs) const {
  const Tensor& output = outputs.at(output_.name);
  if (output.size() == 0 && !output.shape().empty() && output.shape()[0] == 0) return {};
  const std::int64_t length = length_in(output);
  check_label_count(length);
  const auto check_numbers = [&](const Row& row) {
    if (std::ranges::none_of(row, [](double number) { return std::isnan(number); })) return;
    fail("{}: output \"{}\" holds NaN or infinity; check the weights and the input's range",
         model_name_, output_.name);
  };
  const Row values = to_doubles(output);
  check_numbers(values);
  std::vector<Row> all;
  for (auto start = values.begin(); start != values.end(); start += length) {
    Row& row = all.emplace_back(start, start + length);
    if (!definition_of(recipe_.task).has_scores) continue;
    make_probabilities(row);
    check_numbers(row);
  }
  return all;
}

RowReader::Row RowReader::only_row(const Tensors& outputs) const {
  const Tensor& output = outputs.at(output_.name);
  // A model that squeezes its answer leaves an image's row without the batch axis.
  const bool lost_batch = output.shape().size() == 1 && output.size() > 1;
  const Tensor row =
      lost_batch ? Tensor::view(output.type(), {1, output.shape()[0]}, output.data()) : output;
  std::vector<Row> all = rows({{output_.name, row}});
  if (all.size() != 1) {
    refuse("{}: output \"{}\" is {} for one image, expected one row", model_name_, output_.name,
           describe(output));
  }
  return std::move(all.front());
}

std::vector<Prediction> RowReader::predictions(const Row& row, int top, double threshold) const {
  if (top < 1) refuse("top is {}, expected 1 or more", top);
  std::vector<Prediction> best;
  for (const int index : best_classes(row, top)) {
    const auto probability = static_cast<float>(row[index]);
    if (threshold > 0 && probability < threshold) break;
    best.push_back({index, label_of(index), probability});
  }
  return best;
}

std::vector<Measurement> RowReader::measurements(const Row& row) const {
  std::vector<Measurement> all;
  all.reserve(row.size());
  for (int i = 0; i < std::ssize(row); ++i) all.push_back({i, label_of(i), row[i]});
  return all;
}

std::string RowReader::label_of(int index) const {
  return recipe_.labels.empty() ? std::to_string(index) : recipe_.labels[index];
}

}  // namespace ferry
