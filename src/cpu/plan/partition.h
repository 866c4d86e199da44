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
  /// Node ids. A region is connected and convex (no path leaves it and comes back), so it can run
  /// as one node.
  std::vector<std::vector<int>> regions;
  std::vector<std::string>
      reasons;  ///< By node id: why it was declined. Empty if it is in a region.
};

/// Node ids must be 0, 1, 2... in graph order, as they are in an unedited graph.
Partition find_regions(const ir::Module& module, Claim claim);

}  // namespace ferry::cpu
