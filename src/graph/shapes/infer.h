// Symbolic shape inference, one node at a time.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace ferry::graph {

/// The elements of an integer tensor are followed if it has no more than this many.
constexpr std::int64_t most_tracked_elements = 64;

/// The facts of a constant, or of a graph's input.
Facts given_facts(const Value& value);

/// The facts of each output, from those of the inputs. A size that cannot be worked out gets a
/// symbol of its own, which is the same every time.
std::vector<Facts> infer_outputs(const Node& node);

}  // namespace ferry::graph
