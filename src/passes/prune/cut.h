// Takes channels out of a module.
#pragma once

#include <cstddef>
#include <vector>

#include "passes/prune/channels.h"

namespace ferry::passes::pruning {

/// By unit.
using Removed = std::vector<bool>;

/// The places in `units` of those that stay.
std::vector<std::size_t> places_kept(const Units& units, const Removed& removed);

/// The node that stands for `original` in a clone, or null if it has been erased there.
Node* twin_of(const Node& original, Module& clone);

/// `module` is a clone of the one that the channels were found in. Its nodes and values keep their
/// ids, and the weights that stay are as they were.
Module cut(Module module, const Channels& channels, const Removed& removed);

/// Whether cutting adds shape arithmetic, which simplifying may take out again.
bool edits_computed_sizes(const Channels& channels);

}  // namespace ferry::passes::pruning
