#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ferry/model.h"
#include "runtime/header.h"

namespace ferry {

/// Turns a classifier's outputs into predictions.
class ClassScores {
 public:
  /// Finds the output that holds the scores. Refuses a model that has none, and labels that are
  /// more or fewer than its classes.
  ClassScores(const ModelHeader& header, std::vector<std::string> labels);

  /// The `top` likeliest classes of each row of the batch.
  std::vector<std::vector<Prediction>> rank(const Tensors& outputs, int top) const;

  /// The same for the outputs of one picture.
  std::vector<Prediction> rank_one(const Tensors& outputs, int top) const;

 private:
  void check_label_count(std::int64_t classes) const;

  std::string model_name_;
  std::string output_name_;
  Activation activation_ = Activation::none;
  std::vector<std::string> labels_;
};

}  // namespace ferry
