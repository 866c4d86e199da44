// A view of the operators that multiply by a weight and add a bias for each output channel.
#pragma once

#include <cstdint>
#include <optional>

#include "passes/simplify/numbers.h"
#include "passes/simplify/rule.h"

namespace ferry::passes {

/// A Conv, ConvTranspose, Gemm, BatchNormalization or MatMul (with its Add, if it has one), whose
/// weight and bias are constant.
struct LinearLayer {
  Node* node = nullptr;       ///< Its weight is input 1.
  Node* bias_node = nullptr;  ///< Null for a MatMul with no Add.
  std::size_t bias_index = 2;
  Numbers bias;  ///< One for each channel; zeros if there is none.

  std::int64_t channels = 0;
  std::int64_t rank = 0;  ///< Of the output, or the least that it can be.
  std::int64_t channel_axis = 1;

  const Tensor& weight() const { return *node->constant_input(1); }

  /// The weight with each output channel multiplied by its factor. Empty if that overflows.
  std::optional<Tensor> scaled_weight(const Numbers& factors) const;
};

/// The layer whose result this is.
std::optional<LinearLayer> linear_layer_of(const Value& result);

/// A constant that is broadcast against a tensor of this rank, as one number for each channel.
/// Empty if it varies along another axis, or would enlarge the tensor.
std::optional<Numbers> per_channel(const Tensor& constant, std::int64_t rank, std::int64_t axis,
                                   std::int64_t channels);

/// Whether a BatchNormalization uses its stored statistics, and not those of the batch.
bool is_in_inference_mode(const Node& normalization);

}  // namespace ferry::passes
