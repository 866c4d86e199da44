// What cuts save: in time on this machine, or in arithmetic.
#pragma once

#include <optional>
#include <vector>

#include "passes/common/trial.h"
#include "passes/prune/cut.h"

namespace ferry::passes::pruning {

/// Neither depends on the weights, so all this can be measured before any is refitted.
class CostMeter {
 public:
  struct Reading {
    double speedup = 1;
    std::optional<Timing> timing;  ///< Absent if arithmetic is counted.
  };

  CostMeter(const Module& module, const Channels& channels, const Tensors& inputs,
            verification::Engine engine, bool counts_arithmetic);

  bool is_exact() const { return counts_arithmetic_; }

  /// Of the whole model. It is timed until it is clear on which side of `speedup` it is.
  Reading measure(const Removed& removed, double speedup) const;
  Timing time(const Removed& removed) const;  ///< Once.
  double flops(const Removed& removed) const;

  /// For each bundle and each of its cuts_of, the share of the model's cost saved, ascending.
  std::vector<std::vector<double>> savings() const;

 private:
  Module part_without(const ChannelGroup& bundle, std::size_t count) const;
  std::vector<double> costs_of(const std::vector<Module>& parts) const;

  const Module& module_;
  const Channels& channels_;
  Tensors inputs_;
  verification::Engine engine_;
  bool counts_arithmetic_;
  Module sized_;  // At the sizes of the inputs, with no shape arithmetic left.
};

}  // namespace ferry::passes::pruning
