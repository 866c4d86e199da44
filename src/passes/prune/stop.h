// How far the cut goes.
#pragma once

#include <functional>

#include "passes/prune/plan.h"

namespace ferry::passes::pruning {

struct Stop {
  Choice choice;
  CostMeter::Reading reading;
};

using Choose = std::function<Choice(double share)>;  ///< As PruningPlan::choose.

// Each gives about the lightest cut that reaches the speed-up, or `deepest` if no other will do.

Stop stop_by_counting(double speedup, Stop deepest, const Choose& choose,
                      const std::function<double(const Choice&)>& speedup_of);

/// A cut must reach it in five consecutive timings. However noisy the machine, one that is truly
/// too slow does so at most once in 32 tries.
Stop stop_by_timing(double speedup, Stop deepest, const Choose& choose,
                    const std::function<Timing(const Choice&)>& time);

}  // namespace ferry::passes::pruning
