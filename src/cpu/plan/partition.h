#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ferry::cpu {

enum class Claim {
  faster,  ///< Only what the engine should run faster than ONNX Runtime's own kernels.
  all,     ///< Everything that it can run.
};

struct Partition {
  /// Each as the ids of its nodes. A region is connected, and no path leaves it and comes back,
  /// so it can run as one node.
  std::vector<std::vector<int>> regions;
  std::vector<std::string>
      reasons;  ///< For each node, by id, why it is in none. Empty if it is in one.
};

/// The nodes' ids must count them in their order, as they do in a graph that was never edited.
Partition find_regions(const ir::Module& module, Claim claim);

}  // namespace ferry::cpu
