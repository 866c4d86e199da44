#pragma once

#include <string>

#include "accuracy/accuracy.h"
#include "base/declined.h"
#include "ferry/prune.h"
#include "ir/graph.h"

namespace ferry::passes {

struct Pruned {
  ir::Module module;
  PruneReport report;  ///< With its timing and objections, but not the judge's own warnings.
};

/// A simplified float model with fewer channels. Nothing is written, and `judge` stands for the
/// options' `accuracy` and `shapes`.
///
/// Declines a judge without real data, a model with nothing to prune and, unless `force`, a
/// speed-up out of reach. Throws for a quantized model. `name` stands for the model in messages.
OrDeclined<Pruned> prune(const ir::Module& simplified, const verification::Judge& judge,
                         const PruneOptions& options, const std::string& name);

constexpr const char* pruning_needs_data =
    "pruning needs real inputs to choose its channels; give some with --data";

// What prune() would say of the model, without the judge, which takes long to make.
void refuse_pruning_if_quantized(const ir::Module& module);
std::optional<Declined> why_not_prune(const ir::Module& simplified);

/// Refuses a speed-up, measure or curve that makes no sense.
void check_options(const PruneOptions& options);

}  // namespace ferry::passes
