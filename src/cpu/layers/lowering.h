// Turning nodes into layers.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/graph.h"
#include "cpu/layers/int8/constant.h"
#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// A node as the engine runs it.
struct Lowered {
  std::unique_ptr<Layer> layer;  ///< None for a node that only describes a weight.
  std::vector<ValueId> inputs;   ///< Those that are not weights.
  int input_rank = 0;            ///< The same for them all.
  int output_rank = 0;
};

/// How ONNX's axes become the engine's.
enum class Layout {
  planes,  ///< [N,C], [N,C,W] or [N,C,H,W].
  rows,    ///< [...,C], as in a transformer. To a layer, every tensor has rank 2.
};

/// Lowers a graph's nodes, in order. It tracks ranks itself, since shape inference often loses them
/// after a Reshape, and a convolution's weights give them back.
class Lowering {
 public:
  /// The bytes that DequantizeLinear made a value from.
  struct Dequantized {
    ValueId bytes = no_value;
    Quantization quantization;
  };

  explicit Lowering(const Graph& graph, Layout layout = Layout::planes)
      : graph_(graph), layout_(layout), uses_(graph.count_uses()) {}

  /// Nothing if the engine cannot run the node. This is cheap: weights are packed later.
  std::optional<Lowered> lower(const Node& node);

  /// Starts again, as if no node had been lowered.
  void forget_nodes();

  /// For a dequantized weight, the integers that it is made from.
  const Value& value(ValueId id) const;

  /// The rank of a float tensor that is computed at run time, if the engine has a layout for it.
  /// `implied` is the rank that the operator demands, if it demands one.
  std::optional<int> rank(ValueId id, std::optional<int> implied = std::nullopt) const;
  std::optional<int> byte_rank(ValueId id) const;

  /// The elements of a constant, dequantized if need be. Empty for anything else.
  std::span<const float> floats(ValueId id) const;
  std::span<const std::int64_t> integers(ValueId id) const;

  /// Null unless an earlier node made the value in that way.
  const QuantizedConstant* quantized_constant(ValueId id) const;
  const Dequantized* dequantized(ValueId id) const;

 private:
  std::optional<int> known_rank(ValueId id, std::optional<int> implied) const;
  std::optional<Lowered> remember_constant(const Node& dequantize);

  const Graph& graph_;
  Layout layout_;
  std::vector<int> uses_;
  std::map<ValueId, int> derived_ranks_;
  std::map<ValueId, QuantizedConstant> quantized_constants_;
  std::map<ValueId, Dequantized> dequantized_;
};

using Lowerer = std::optional<Lowered>(const Node&, const Lowering&);

// Each is defined beside its layer.
Lowerer lower_activation;
Lowerer lower_arithmetic;
Lowerer lower_batch_normalization;
Lowerer lower_concat;
Lowerer lower_conv;
Lowerer lower_dequantize;
Lowerer lower_flatten;
Lowerer lower_gemm;
Lowerer lower_global_average;
Lowerer lower_pool;
Lowerer lower_quantize;
Lowerer lower_slice;

/// Whether a node is a MatMul that needs Layout::rows.
bool multiplies_rows(const Graph& graph, const Node& node);

/// Converts between ONNX's [N,C], [N,C,W] or [N,C,H,W] and the engine's terms.
Dims dims_of(std::span<const std::int64_t> shape);
std::vector<std::int64_t> shape_of(const Dims& dims, int rank);

}  // namespace ferry::cpu
