// (x W + bias) * scales becomes MatMul(x, W, bias, scales), where all but x are float constants.
#include "cpu/rewrite/contraction.h"

namespace ferry::cpu {
namespace {

bool is_float_constant(const Value& value) {
  return !value.elements<float>(Value::Type::float32).empty();
}

/// Whether it has one element, or one for each column, and adds no axis to the product.
bool is_one_row(const Value& constant, const Value& weights, const Value& product) {
  if (!is_float_constant(constant)) return false;
  const auto size = static_cast<std::int64_t>(constant.constant_size());
  const std::size_t rank = product.shape ? product.shape->size() : 1;
  return constant.shape->size() <= rank &&
         (size == 1 || (size == weights.shape->back() && size == constant.shape->back()));
}

void absorb(Contraction& graph, int index, std::size_t as_input) {
  const Node& node = graph.node(index);
  for (const int side : {0, 1}) {
    const int found = graph.maker(node.input(side), "MatMul");
    if (found == Contraction::no_node || node.input(1 - side) == no_value) continue;
    Node product = graph.node(found);
    if (product.inputs.size() > as_input || product.input(1) == no_value) continue;
    const Value& weights = graph.value(product.input(1));
    if (!is_float_constant(weights) || weights.shape->size() != 2 ||
        !is_one_row(graph.value(node.input(1 - side)), weights, graph.value(node.input(side)))) {
      continue;
    }
    product.inputs.resize(as_input, no_value);
    product.inputs.push_back(node.input(1 - side));
    return graph.replace(index, {found}, std::move(product));
  }
}

}  // namespace

void contract_products(Contraction& graph) {
  for (int index = 0; index < graph.size(); ++index) {
    if (!graph.node(index).attributes.empty()) continue;
    if (graph.node(index).op == "Add") absorb(graph, index, 2);
    if (graph.node(index).op == "Mul") absorb(graph, index, 3);
  }
}

}  // namespace ferry::cpu
