#pragma once

#include <optional>

#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {

/// (input times a constant matrix) * scale + bias, from a MatMul or Gemm and the nodes after it.
struct Linear {
  const Value* input = nullptr;
  const Value* weight = nullptr;
  Tensor matrix;
  bool is_by_output = false;  ///< Whether the matrix is [outputs, depth].
  Floats scale, bias;         ///< One for each output, or empty.

  std::int64_t outputs() const { return matrix.shape()[is_by_output ? 0 : 1]; }
  std::int64_t depth() const { return matrix.shape()[is_by_output ? 1 : 0]; }

  /// Those of `count` outputs from `first` on, scaled, as [count, depth].
  Tensor filters(std::int64_t first, std::int64_t count) const;
};

std::optional<Linear> match_linear(const Value& value, const Context& context);

/// One MultiHeadAttention layer, if `projection` ends an attention block. It is in attention.cpp.
std::optional<Array> lower_attention(const Linear& projection, const Dims& shape, Context& context);

}  // namespace ferry::ncnn
