// d / sqrt(mean(d^2) + epsilon) * scale + bias
//
// In a layer norm d is x - mean(x), and in an RMS norm it is x.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ferry::ir {

struct Norm {
  Value* input = nullptr;
  Ints axes;  ///< Sorted, and counted from the end.
  float epsilon = 0;
  bool is_centered = true;
  // Constants of any shape, or null.
  Value* scale = nullptr;
  Value* bias = nullptr;
};

/// `result` may be that of the division, of the Mul by the scale, or of the Add of the bias.
std::optional<Norm> match_norm(const Value& result);

}  // namespace ferry::ir
