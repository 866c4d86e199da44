#pragma once

#include <span>

#include "data/samples.h"
#include "passes/prune/cut.h"

namespace ferry::passes::pruning {

/// Fits each layer that the cut has disturbed, first to last, by least squares: from what it now
/// reads to what it gave in the original. So each makes up for the errors before it too.
void refit(Module& pruned, const Module& original, const Channels& channels, const Removed& removed,
           std::span<const verification::Sample> samples, int threads);

}  // namespace ferry::passes::pruning
