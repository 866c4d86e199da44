// Canonicalizes a graph into the operators that the engine has layers for.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/graph.h"

namespace ferry::cpu {

/// The domain of the operators that only these rewrites create.
constexpr const char* engine_domain = "ferry";

/// Replaces a Split, or one of ONNX Runtime's fused operators, by simpler nodes that give the same
/// Values, and returns them. Any other node is returned as it is.
std::vector<ir::Node*> expand(ir::Node& node);

/// For each new node, by id, the ids of the nodes that it stands for.
using Members = std::map<std::uint32_t, std::vector<int>>;

/// Fuses each GELU, layer norm and attention into one node, and each MatMul with bias and scale.
Members contract(ir::Module& module);

/// Expands every node, and then contracts.
void rewrite(ir::Module& module);

}  // namespace ferry::cpu
