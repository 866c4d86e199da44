// The tasks whose answer is one row of numbers for each sample: classify, multilabel, regress and
// embed.
#pragma once

#include <string>
#include <vector>

#include "ferry/answers.h"
#include "ferry/options.h"
#include "model_file/header.h"

namespace ferry {

class RowReader {
 public:
  using Row = std::vector<double>;

  /// Refuses a model with no such output, and labels that are more or fewer than a row's numbers.
  RowReader(const ModelHeader& header, Recipe recipe);

  const TensorInfo& output() const { return output_; }

  /// One for each sample of the batch. Scores are made probabilities.
  std::vector<Row> rows(const Tensors& outputs) const;

  /// The same for the outputs of one image.
  Row only_row(const Tensors& outputs) const;

  /// The `top` likeliest classes that reach the threshold, best first.
  std::vector<Prediction> predictions(const Row& row, int top, double threshold) const;
  std::vector<Measurement> measurements(const Row& row) const;

 private:
  std::int64_t length_in(const Tensor& output) const;
  void check_label_count(std::int64_t length) const;
  void make_probabilities(Row& row) const;
  std::string label_of(int index) const;

  std::string model_name_;
  Recipe recipe_;
  TensorInfo output_;
  OutputRange range_;
};

}  // namespace ferry
