// Turning nodes into layers.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/declined.h"
#include "cpu/layers/int8/constant.h"
#include "cpu/layers/tracer.h"

namespace ferry::cpu {

constexpr int most_axes = 8;
constexpr Index most_integers = 2 * most_axes;

/// A node as the engine runs it: a layer, or a trace that may call one. A weight's DequantizeLinear
/// has neither.
struct Lowered {
  std::shared_ptr<Layer> layer;
  std::vector<Value*> inputs;  ///< Those that it reads when it is planned or run.
  int input_rank = 0;          ///< For a layer, the same for all its inputs.
  int output_rank = 0;
  /// Of a layer's tensors. For a trace, the layout that the next layer should prefer.
  Layout layout = Layout::channels_first;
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
  Value* value = nullptr;
  Integers stated;  ///< If there is no value.

  const Integers& read(const Tracer& tracer) const {
    return value ? tracer.integers(value) : stated;
  }
  std::vector<Value*> after(Value* first) const {
    return value ? std::vector{first, value} : std::vector{first};
  }
};

/// Lowers a graph's nodes, in order. It tracks ranks itself, since shape inference often loses them
/// after a Reshape, and a convolution's weights give them back.
class Lowering {
 public:
  /// The int8 tensor that a DequantizeLinear made a value from.
  struct Dequantized {
    Value* bytes = nullptr;
    Quantization quantization;
  };

  explicit Lowering(const ir::Graph& graph);

  /// This is cheap: weights are packed later.
  OrDeclined<Lowered> lower(const Node& node);

  /// Of a constant, or of a dequantized one.
  const Shape& weight_shape(const Value* value) const;

  /// The rank of a float tensor that is computed at run time, if that is 2, 3 or 4. `implied` is
  /// the rank that the operator demands, if it demands one.
  std::optional<int> rank(const Value* value, std::optional<int> implied = std::nullopt) const;

  // These allow any rank from 1 to `most_axes`.
  std::optional<int> any_rank(const Value* value) const;
  std::optional<int> int8_rank(const Value* value) const;
  std::optional<int> operand_rank(
      const Value* value) const;  ///< Of a float tensor, constant or not.

  /// The reason to decline a tensor that the rank functions above, or its reader, reject.
  Declined unsuitable(const Value* value) const;

  /// The layout that a tensor is in, or that it costs least to bring it into.
  Layout layout(const Value* value) const;

  /// The layout that the readers of the node's result need, if any does.
  std::optional<Layout> wanted_layout(const Node& node) const {
    return wanted_[node.output()->id()];
  }

  /// The elements of a constant, dequantized if need be. Empty for anything else.
  std::span<const float> floats(const Value* value) const;
  std::span<const std::int64_t> integers(const Value* value) const;

  std::optional<IntegersForm> integers_form(const Value* value) const;
  std::optional<IntegersInput> integers_input(const Node& node, std::size_t index,
                                              const std::string& attribute) const;

  /// Whether `integers` provably starts with the first `count` sizes of `tensor`.
  bool starts_with_shape(const Value* integers, const Value* tensor, Index count) const;

  /// An input, or else an attribute, or else `otherwise`. Empty if the input is not constant.
  Integers constant_integers(const Node& node, std::size_t index, const std::string& attribute,
                             const Integers& otherwise = {}) const;

  /// Null unless an earlier node made the value in that way.
  const QuantizedConstant* quantized_constant(const Value* value) const;
  const Dequantized* dequantized(const Value* value) const;

 private:
  struct Derived {
    int rank = 0;
    Layout layout = Layout::channels_first;
    std::optional<Index> length;
    const Node* node = nullptr;
  };

  bool is_weight(const Value* value) const;
  std::optional<int> known_rank(const Value* value) const;
  OrDeclined<Lowered> remember_constant(const Node& dequantize);

  std::vector<std::optional<Layout>> wanted_;  ///< By the ids of the values.
  std::map<const Value*, Derived> derived_;
  std::map<const Value*, QuantizedConstant> quantized_constants_;
  std::map<const Value*, Dequantized> dequantized_;
};

/// The layout in which an operator needs its inputs.
enum class Need { channels_first, channels_last, as_its_result, any };

/// What becomes of a node that would be the last of its region.
enum class AtRegionEnd {
  by_copies,  ///< It stays unless it adds to the tensors that are copied in and out.
  keep,
  give_back,  ///< It is free in ONNX Runtime.
};

struct Operator {
  std::string_view name;  ///< With "ferry::" before it if rewrite/ makes it.
  OrDeclined<Lowered> (*lower)(const Node&, const Lowering&);
  Need need;
  AtRegionEnd at_region_end = AtRegionEnd::by_copies;
};
using Operators = std::vector<Operator>;

/// Null if the engine has no such operator.
const Operator* find_operator(const Node& node);

/// Lowers shape arithmetic: any operator whose first input is a short int64 list.
OrDeclined<Lowered> lower_sizes(const Node& node, const Lowering& lowering, IntegersForm form);

}  // namespace ferry::cpu
