// How the cut is shared among the bundles.
#pragma once

#include <span>
#include <vector>

#include "passes/prune/cost.h"
#include "passes/prune/statistics.h"

namespace ferry::passes::pruning {

struct Choice {
  Removed removed;
  double saving = 0;  ///< The share of the cost, if the bundles' savings add up.
};

/// Every cut that can be made, from the one that adds the least error for what it saves.
class PruningPlan {
 public:
  /// An error in a layer counts by what it does to the outputs, which is found by cutting each
  /// bundle alone and running the `samples`. The statistics should come from others.
  PruningPlan(const Module& module, const Channels& channels, const Statistics& statistics,
              const CostMeter& meter, std::span<const verification::Sample> samples, int threads);

  /// The cuts with about the least error that are expected to save this share of the cost, or else
  /// all of them.
  Choice choose(double share) const;

 private:
  struct Step {
    std::size_t bundle;
    std::size_t from, to;  // How many of its units are gone before and after.
    double saving;
    double error;
  };
  struct Selection;

  std::size_t unit_count_;
  std::vector<Ranking> rankings_;
  std::vector<Step> steps_;
};

/// What the whole plan would remove, but for which of a bundle's units it picks.
Removed deepest_cut(const Channels& channels);

}  // namespace ferry::passes::pruning
