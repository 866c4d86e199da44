// Predicts a changed classifier's top-1 drop from few samples.
//
// Counting is too coarse: of a hundred images, one changed answer is a whole point. But every
// sample gives a logit error and a top-2 margin, whether or not its answer changes. So each error
// is applied to every sample (a LabelledLogits) with a margin like its own. Where the top class
// changes, the loss is the difference between the two classes' probabilities.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/tensor.h"

namespace ferry::verification {

using Logits = std::vector<double>;

/// What a classifier's output holds.
enum class Scores { logits, softmax, sigmoid };

/// The classes in floats shaped [rows,classes] or [classes], with any axes of 1 after those; or 0.
std::size_t count_classes(const Tensor& output);

Scores kind_of_scores(const Tensor& output);

/// The first `rows` rows at most. A lone score is the second of two classes.
std::vector<Logits> logits_in(const Tensor& output, Scores kind, std::size_t rows);

int best_class(const Logits& logits);
double probability_of(const Logits& logits, int index, double temperature = 1);

struct LabelledLogits {
  Logits logits;
  std::optional<int> label;
};

class DropPredictor {
 public:
  /// The original's answers on all the data. Labels calibrate its probabilities.
  explicit DropPredictor(std::span<const LabelledLogits> logit_rows);

  /// From the two models' answers on some samples. `changes` is left empty.
  Accuracy::Top1 predict(std::span<const LabelledLogits> before,
                         std::span<const Logits> after) const;

 private:
  struct Field {
    std::vector<double> logits;  ///< Of the leading classes, best first.
    /// What it costs if each wins: by the likeliest temperature, and by the lowest.
    std::vector<double> losses;
    std::vector<double> sharp_losses;
  };

  std::vector<Field> fields_;
};

/// About how many samples would bring the interval under `max_drop`, where these leave it open.
std::optional<std::size_t> samples_to_tell(const Accuracy::Top1& top1, std::size_t samples,
                                           double max_drop);

}  // namespace ferry::verification
