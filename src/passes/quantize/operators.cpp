#include "passes/quantize/operators.h"

#include <algorithm>
#include <initializer_list>

#include "ir/tensors.h"
#include "passes/simplify/numbers.h"

namespace ferry::passes::quantization {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return node.is(op); });
}

}  // namespace

bool moves_elements(const Node& node) {
  if (node.is("MaxPool")) return !node.output(1);
  if (node.is("Resize")) {
    return node.get_string("mode", "nearest") == "nearest" &&
           node.get_string("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  }
  return is_one_of(node, {"Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Split",
                          "Slice", "Gather", "Identity"});
}

bool computes_in_int8(const Node& node) {
  if (node.is("AveragePool")) return !node.attribute("dilations");
  return is_rectifier(node) ||
         is_one_of(node, {"Add", "Mul", "Concat", "GlobalAveragePool", "Sigmoid", "LeakyRelu"});
}

bool is_rectifier(const Node& node) {
  if (!node.is("Clip")) return node.is("Relu");
  const Tensor* low = node.constant_input(1);
  return low && ir::is_all(*low, 0) && (!node.input(2) || node.constant_input(2));
}

std::span<Value* const> data_inputs(const Node& node) {
  const std::span<Value* const> all = node.inputs();
  return is_one_of(node, {"Add", "Mul", "Concat"}) ? all : all.first(1);
}

const Value& result_of(const Node& node) {
  const Node* user = node.output()->only_user();
  const bool is_rectified = user && &user->graph() == &node.graph() && is_rectifier(*user);
  return is_rectified ? *user->output() : *node.output();
}

const Value* after_curve(const Value& value) {
  const Node* user = value.only_user();
  if (user && &user->graph() == &value.graph() &&
      is_one_of(*user, {"HardSwish", "Gelu", "Sigmoid", "Tanh"}))
    return user->output();
  if (value.is_output() || value.uses().size() != 2) return nullptr;
  for (const int side : {0, 1}) {
    const Node* gate = value.uses()[side].node;
    const Node* product = value.uses()[1 - side].node;
    if (is_one_of(*gate, {"Sigmoid", "HardSigmoid"}) && product->is("Mul") &&
        gate->output()->only_user() == product && &product->graph() == &value.graph()) {
      return product->output();
    }
  }
  return nullptr;
}

bool is_gated(const Value& value) {
  return !after_curve(value) &&
         std::ranges::any_of(value.uses(), [](const ir::Use& use) { return use.node->is("Mul"); });
}

bool is_made_in_float(const Value& value) {
  const Node* node = value.producer();
  if (!node || is_gated(value) || is_one_of(*node, {"Mul", "Sigmoid"})) return true;
  return !moves_elements(*node) && !computes_in_int8(*node);
}

bool is_activation(const Value* value) {
  return value && value->type() == ElementType::float32 && !value->constant();
}

}  // namespace ferry::passes::quantization
