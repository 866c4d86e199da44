#pragma once

#include <string>

#include "accuracy/accuracy.h"
#include "ferry/prune.h"
#include "graph/graph.h"

namespace ferry::passes {

struct Pruned {
  graph::Module module;
  PruneReport report;  ///< With its timing and objections, but not the judge's own warnings.
};

/// A simplified float model with fewer channels. Nothing is written, and `judge` stands for the
/// options' `accuracy` and `shapes`.
///
/// Throws for a judge without real data, for a model that is quantized or has nothing to prune,
/// and, unless `force`, for a speed-up out of reach. `name` stands for the model in messages.
Pruned prune(const graph::Module& simplified, const verification::Judge& judge,
             const PruneOptions& options, const std::string& name);

/// Refuses a speed-up, measure or curve that makes no sense.
void check_options(const PruneOptions& options);

}  // namespace ferry::passes
