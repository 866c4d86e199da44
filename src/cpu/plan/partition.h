#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace ferry::cpu {

enum class Claim {
  faster,  ///< Only what the engine should run faster than ONNX Runtime's own kernels.
  all,     ///< Everything that it can run.
  layers,  ///< Those that have a layout of their own, as convolutions do, and what follows them.
};

struct Partition {
  /// Node ids. A region is connected and convex (no path leaves it and comes back), so it can run
  /// as one node.
  std::vector<std::vector<int>> regions;
  std::vector<std::string>
      reasons;  ///< By node id: why it was declined. Empty if it is in a region.
};

/// Some of a graph's nodes, in order, as a graph of their own.
struct Extract {
  ir::Module module;
  // The values of the whole that its inputs and outputs stand for.
  std::vector<const ir::Value*> inputs;
  std::vector<const ir::Value*> outputs;
};
struct ExtractOptions {
  /// Gives a node's inputs, if they are to be other than its own.
  std::vector<const ir::Value*> (*reads)(const ir::Node&) = nullptr;
  bool keeps_empty_weights = false;  ///< No layer takes one, so otherwise it has no facts.
};
Extract extract(const ir::Module& whole, const std::vector<const ir::Node*>& nodes,
                const ExtractOptions& options = {});

/// Node ids must be 0, 1, 2... in graph order, as they are in an unedited graph.
Partition find_regions(const ir::Module& module, Claim claim);

}  // namespace ferry::cpu
