#pragma once

#include <string>
#include <vector>

#include "cpu/graph.h"

namespace ferry::cpu {

enum class Claim {
  faster,  ///< Only what the engine should run faster than ONNX Runtime's own kernels.
  all,     ///< Everything that it can run.
};

struct Partition {
  /// Each as indices into graph.nodes. A region is connected, and no path leaves it and comes back,
  /// so it can run as one node.
  std::vector<std::vector<int>> regions;
  std::vector<std::string> reasons;  ///< For each node, why it is in none. Empty if it is in one.
};

Partition find_regions(const Graph& graph, Claim claim);

}  // namespace ferry::cpu
