// Brings the many ways in which models say a thing to the one that the engine has a layer for.
#pragma once

#include "cpu/graph.h"

namespace ferry::cpu {

/// The simpler nodes that do what a node does, or else the node itself: for Split, and for ONNX
/// Runtime's fused operators. The values between them are added to `values`.
std::vector<Node> expand(const Node& node, std::vector<Value>& values);

/// Makes one node of each GELU, layer norm and attention, and each MatMul with its bias. For each
/// node that is left, it gives the indices of those that it stands for.
std::vector<std::vector<int>> contract(Graph& graph);

/// Both, in that order.
Graph rewritten(Graph graph);

}  // namespace ferry::cpu
