// Inside ONNX Runtime, the nodes between two regions would cut the graph. A Schedule can run them.
#pragma once

#include <vector>

#include "cpu/engine.h"
#include "cpu/plan/partition.h"

namespace ferry::cpu {

/// Takes out of `partition` the regions that dense operators can join, and returns the joined sets
/// of nodes, which are connected and convex too. The module has every weight, of any type.
std::vector<std::vector<int>> join_regions(const ir::Module& module, Partition& partition,
                                           Engine& engine);

}  // namespace ferry::cpu
