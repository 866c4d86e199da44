// Which channels can be predicted from the others, by their covariance on the data.
#pragma once

#include <span>
#include <vector>

#include "data/samples.h"
#include "passes/common/matrix.h"
#include "passes/prune/cut.h"

namespace ferry::passes::pruning {

/// A bundle's units, least important first.
struct Ranking {
  Units order;
  /// What the loss of the first n adds to its readers' outputs, as a share of their variance.
  std::vector<double> error;
};

class Statistics {
 public:
  /// Throws if a reader's input is not finite.
  Statistics(const Module& module, const Channels& channels,
             std::span<const verification::Sample> samples, int threads);

  std::vector<Ranking> rank_units() const;  ///< For each bundle.

  /// Cuts the module, with each lost channel replaced by its best estimate from those that stay at
  /// the same pixel.
  Module cut_and_compensate(const Removed& removed) const;

 private:
  const Module& module_;
  const Channels& channels_;
  int threads_;
  Multiplier multiplier_;
  std::vector<Matrix> moments_;  // For each reader, the means of x[i] * x[j].
  std::vector<std::vector<float>> variances_;
};

}  // namespace ferry::passes::pruning
