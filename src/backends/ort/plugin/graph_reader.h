#pragma once

#include "backends/ort/plugin/ort.h"
#include "ir/graph.h"

namespace ferry::provider {

/// An ONNX Runtime graph as an ir::Module. Its weights are borrowed from the original.
enum class Weights {
  of_layers,  ///< One that is empty, or of a type that no layer takes, is left with no facts.
  all,
};

struct ReadGraph {
  ir::Module module;
  std::vector<const OrtNode*> nodes;  ///< The originals, by ir::Node::id().
};

/// With `fused_node`, the graph's inputs and outputs are that node's. Without, it has only outputs.
ReadGraph read_graph(Ort ort, const OrtGraph* graph, Weights weights,
                     const OrtNode* fused_node = nullptr);

}  // namespace ferry::provider
