// Canonicalizes a graph into the operators that the engine has layers for.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/declined.h"
#include "ir/graph.h"

namespace ferry::cpu {

/// The domain of the operators that only these rewrites create.
constexpr const char* engine_domain = "ferry";

/// Replaces a Split, or one of ONNX Runtime's fused operators, by simpler nodes that give the same
/// Values, and returns them. Any other node is returned as it is.
std::vector<ir::Node*> decompose(ir::Node& node);

/// For each new node, by id, the ids of the nodes that it stands for.
using Members = std::map<std::uint32_t, std::vector<int>>;

/// Fuses each GELU, layer norm and attention into one node, and each MatMul with bias and scale.
Members fuse_patterns(ir::Module& module);

/// Part of fuse_patterns(), for dynamic quantization and the MatMulIntegers that read it.
void fuse_dynamic_products(ir::Module& module, Members& members);

/// Has the layers before a Gather of one token compute only that token.
void narrow_to_rows_read(ir::Module& module);

/// For a node that would have a kernel after one of those rewrites, but was left as it is.
std::optional<Declined> why_not_decomposed(const ir::Node& node);
std::optional<Declined> why_not_fused(const ir::Node& node);

inline void rewrite(ir::Module& module) {
  for (ir::Node* node : module.graph().nodes()) decompose(*node);
  fuse_patterns(module);
  narrow_to_rows_read(module);
}

}  // namespace ferry::cpu
