// The ONNX Runtime contrib operators that `ferry optimize` writes. libonnx has no schemas for them.
#pragma once

#include <string_view>
#include <vector>

#include "analysis/shapes.h"

namespace ferry::analysis {

inline constexpr std::string_view ort_domain = "com.microsoft";

/// Whether it is one of them, with the inputs that it needs.
bool is_fused(const Node& node);
inline bool is_fused(const Node& node, std::string_view op) {
  return node.op() == op && is_fused(node);
}

/// The facts of its outputs.
std::vector<Facts> infer_fused(const Node& node);

}  // namespace ferry::analysis
