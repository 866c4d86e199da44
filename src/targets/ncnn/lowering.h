// From ONNX nodes to ncnn layers. Each file in operators/ holds a family, and lists it at its end.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/run.h"
#include "ir/graph.h"
#include "ir/patterns/arithmetic.h"
#include "targets/ncnn/array.h"

namespace ferry::ncnn {

using ir::Node;
using ir::Value;

/// What the nodes so far have been lowered to.
class Context {
 public:
  explicit Context(Network& network) : network_(network) {}

  Network& network() const { return network_; }

  Array array(const Value& value);
  Array input(const Node& node, std::size_t index = 0) { return array(*node.input(index)); }
  /// The same, but token ids stay the integers that Embed needs.
  Array array_or_indices(const Value& value);
  void define(const Value& value, Array array);
  bool is_defined(const Value& value) const { return arrays_.contains(&value); }

  /// Constant-folds the node if its inputs are constant, as a weight's DequantizeLinear is.
  bool fold(const Node& node);
  const Tensor* constant(const Value* value) const;
  std::optional<float> scalar(const Value* value) const;
  /// An input that must be constant, as float32.
  Tensor weights(const Node& node, std::size_t index, std::string_view what) const;

  analysis::Evaluator evaluator;

 private:
  Network& network_;
  std::unordered_map<const Value*, Array> arrays_;
  std::unordered_map<const Value*, Tensor> folded_;
};

struct Operator {
  std::string_view names;   ///< With ", " between them.
  std::string_view layers;  ///< For the docs.
  /// Gives the node's first output, and defines any others. Throws Unsupported.
  std::function<Array(const Node&, Context&)> lower;
};

using Operators = std::vector<Operator>;

Operators activation_operators();
Operators arithmetic_operators();
Operators indexing_operators();
Operators linear_operators();
Operators normalization_operators();
Operators quantization_operators();
Operators recurrent_operators();
Operators resize_operators();
Operators window_operators();

/// Lowers a simplified model, whose shapes it infers. If any nodes cannot be lowered, the Error
/// lists them all.
Network lower(ir::Module& module);

// What the families share.

Tensor as_floats(const Tensor& tensor);
Floats floats_of(const Tensor& tensor);
const Dims& shape_of(const Value& value);
int axis_of(std::int64_t axis, int rank);
/// A list that is an attribute in old opsets and an input in new ones.
Ints constant_list(const Node& node, std::string_view name, std::size_t index, Ints otherwise = {});
/// Whether it only gives its input another shape.
bool is_reshaping(const Node& node);

/// `value` is `op` of `variable` and a constant, in either order for Add and Mul.
struct WithConstant {
  const Value* variable;
  const Tensor* constant;
};
std::optional<WithConstant> split_constant(const Value& value, std::string_view op,
                                           const Context& context);
/// That constant as one number for each element of the last axis, if it varies along no other.
std::optional<Floats> along_last_axis(const Tensor& constant, const Value& variable);
int softmax_axis(const Node& node, int rank);

// Patterns of several nodes. Each is tried on the node that may end it.

std::optional<Array> lower_gated_activation(const Node& node, Context& context);
std::optional<Array> lower_layer_norm(const Node& node, Context& context);
std::optional<Array> lower_linear(const Node& node, Context& context);

}  // namespace ferry::ncnn
