// Turning nodes into layers.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/layers/declined.h"
#include "cpu/layers/int8/constant.h"
#include "cpu/layers/tracer.h"

namespace ferry::cpu {

constexpr int most_axes = 8;
constexpr Index most_integers = 2 * most_axes;

/// A node as the engine runs it: a layer, or a trace that may call one. A node that only describes
/// a weight has neither.
struct Lowered {
  std::shared_ptr<Layer> layer;
  std::vector<ValueId> inputs;  ///< Those that it reads when it is planned or run.
  int input_rank = 0;           ///< For a layer, the same for all its inputs.
  int output_rank = 0;
  /// Of a layer's tensors. For a trace, the one that the next layer should take if it has a choice.
  Layout layout = Layout::planes;
  Trace trace;
  std::optional<Index> length;  ///< If the result is integers, how many.
  bool broadcasts = false;      ///< Inputs of a lower rank get axes of size 1 in front.

  bool computes() const { return layer != nullptr || trace != nullptr; }
};

/// A scalar or a short list of int64.
struct IntegersForm {
  int rank = 0;
  Index length = 1;
};

/// A list that is an attribute in early opsets, and a constant or computed input in later ones.
struct IntegersInput {
  Index length = 0;
  ValueId value = no_value;
  Integers stated;  ///< If there is no value.

  const Integers& read(const Tracer& tracer) const {
    return value != no_value ? tracer.integers(value) : stated;
  }
  std::vector<ValueId> after(ValueId first) const {
    return value != no_value ? std::vector{first, value} : std::vector{first};
  }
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

  explicit Lowering(const Graph& graph);

  /// This is cheap: weights are packed later.
  OrDeclined<Lowered> lower(const Node& node);

  /// For a dequantized weight, the integers that it is made from.
  const Value& value(ValueId id) const;

  /// The rank of a float tensor that is computed at run time, if that is 2, 3 or 4. `implied` is
  /// the rank that the operator demands, if it demands one.
  std::optional<int> rank(ValueId id, std::optional<int> implied = std::nullopt) const;

  // These allow any rank from 1 to `most_axes`.
  std::optional<int> any_rank(ValueId id) const;
  std::optional<int> byte_rank(ValueId id) const;
  std::optional<int> operand_rank(ValueId id) const;  ///< Of a float tensor, constant or not.

  /// Why a tensor has no rank by the functions above, or not one that its reader takes.
  Declined unsuitable(ValueId id) const;

  /// The layout that a tensor is in, or that it costs least to bring it into.
  Layout layout(ValueId id) const;

  /// The layout that the readers of the node's result need, if any does.
  std::optional<Layout> wanted_layout(const Node& node) const { return wanted_[node.outputs[0]]; }

  /// The elements of a constant, dequantized if need be. Empty for anything else.
  std::span<const float> floats(ValueId id) const;
  std::span<const std::int64_t> integers(ValueId id) const;

  std::optional<IntegersForm> integers_form(ValueId id) const;
  std::optional<IntegersInput> integers_input(const Node& node, std::size_t index,
                                              const std::string& attribute) const;

  /// Whether the first `count` of some integers are known to be the first sizes of a tensor.
  bool starts_with_shape(ValueId integers, ValueId tensor, Index count) const;

  /// An input, or else an attribute, or else `otherwise`. Empty if the input is not constant.
  Integers constant_integers(const Node& node, std::size_t index, const std::string& attribute,
                             const Integers& otherwise = {}) const;

  /// Null unless an earlier node made the value in that way.
  const QuantizedConstant* quantized_constant(ValueId id) const;
  const Dequantized* dequantized(ValueId id) const;

 private:
  struct Derived {
    int rank = 0;
    Layout layout = Layout::planes;
    std::optional<Index> length;
    const Node* node = nullptr;
  };

  std::optional<int> known_rank(ValueId id) const;
  OrDeclined<Lowered> remember_constant(const Node& dequantize);

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<std::optional<Layout>> wanted_;
  std::map<ValueId, Derived> derived_;
  std::map<ValueId, QuantizedConstant> quantized_constants_;
  std::map<ValueId, Dequantized> dequantized_;
};

using Lowerer = OrDeclined<Lowered>(const Node&, const Lowering&);

// Each is defined beside its layer.
Lowerer lower_activation;
Lowerer lower_arithmetic;
Lowerer lower_attention;
Lowerer lower_batch_normalization;
Lowerer lower_concat;
Lowerer lower_conv;
Lowerer lower_conv_transpose;
Lowerer lower_dequantize;
Lowerer lower_flatten;
Lowerer lower_gather;
Lowerer lower_gemm;
Lowerer lower_global_average;
Lowerer lower_layer_normalization;
Lowerer lower_part;
Lowerer lower_pool;
Lowerer lower_quantize;
Lowerer lower_reshape;
Lowerer lower_resize;
Lowerer lower_shape;
Lowerer lower_slice;
Lowerer lower_squeeze;
Lowerer lower_transpose;

/// Any operator whose first input is a short list of integers, as sizes are.
OrDeclined<Lowered> lower_sizes(const Node& node, const Lowering& lowering, IntegersForm form);

}  // namespace ferry::cpu
