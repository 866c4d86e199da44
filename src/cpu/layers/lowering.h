// Turning nodes into layers.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/graph.h"
#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// A node as the engine runs it.
struct Lowered {
  std::unique_ptr<Layer> layer;
  std::vector<ValueId> inputs;  ///< Those that are not weights.
  int input_rank = 0;           ///< The same for them all.
  int output_rank = 0;
};

/// Lowers a graph's nodes, in order. It tracks ranks itself, since shape inference often loses them
/// after a Reshape, and a convolution's weights give them back.
class Lowering {
 public:
  explicit Lowering(const Graph& graph) : graph_(graph) {}

  /// Nothing if the engine cannot run the node. This is cheap: weights are packed later.
  std::optional<Lowered> lower(const Node& node);

  const Value& value(ValueId id) const { return graph_.values[id]; }

  /// The rank of a float tensor that is computed at run time, if the engine has a layout for it.
  /// `implied` is the rank that the operator demands, if it demands one.
  std::optional<int> rank(ValueId id, std::optional<int> implied = std::nullopt) const;

  /// The elements of a constant. Empty for anything else.
  std::span<const float> floats(ValueId id) const;
  std::span<const std::int64_t> integers(ValueId id) const;

 private:
  const Graph& graph_;
  std::map<ValueId, int> derived_ranks_;
};

using Lowerer = std::optional<Lowered>(const Node&, const Lowering&);

// Each is defined beside its layer.
Lowerer lower_activation;
Lowerer lower_arithmetic;
Lowerer lower_batch_normalization;
Lowerer lower_concat;
Lowerer lower_conv;
Lowerer lower_flatten;
Lowerer lower_gemm;
Lowerer lower_global_average;
Lowerer lower_pool;
Lowerer lower_slice;

/// Converts between ONNX's [N,C], [N,C,W] or [N,C,H,W] and the engine's terms.
Dims dims_of(std::span<const std::int64_t> shape);
std::vector<std::int64_t> shape_of(const Dims& dims, int rank);

}  // namespace ferry::cpu
