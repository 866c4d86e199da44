// Brings the many ways in which models say a thing to the one that the engine has a layer for.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/graph.h"

namespace ferry::cpu {

/// Of the operators that only these rewrites make.
constexpr const char* engine_domain = "ferry";

/// Replaces a Split, or one of ONNX Runtime's fused operators, by simpler nodes that give the same
/// Values, and returns them. Any other node is returned as it is.
std::vector<ir::Node*> expand(ir::Node& node);

/// For each new node, by id, the ids of the nodes that it stands for.
using Members = std::map<std::uint32_t, std::vector<int>>;

/// Makes one node of each GELU, layer norm and attention, and of each MatMul with its bias.
Members contract(ir::Module& module);

/// Expands every node, and then contracts.
void rewrite(ir::Module& module);

}  // namespace ferry::cpu
