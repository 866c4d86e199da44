#include "ir/patterns/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "ir/tensors.h"

namespace ferry::ir {
namespace {

bool fits_within(const Dims& other, const Value& value) {
  const auto rank = static_cast<std::int64_t>(other.size());
  if (rank > value.rank().value_or(0)) return false;
  for (std::int64_t i = 0; i < rank; ++i) {
    if (other[i] != 1 && other[i] != value.dim(i - rank)) return false;
  }
  return true;
}

}  // namespace

std::optional<WithConstant> with_constant(const Node& node) {
  if (node.inputs().size() != 2 || !node.input(0) || !node.input(1)) return std::nullopt;
  const Tensor* first = node.constant_input(0);
  const Tensor* second = node.constant_input(1);
  if (first && !second) return WithConstant{node.input(1), first, true};
  if (second && !first) return WithConstant{node.input(0), second, false};
  return std::nullopt;
}

bool broadcasts_into(const Value& other, const Value& value) {
  return other.shape() && fits_within(*other.shape(), value);
}

bool broadcasts_into(const Shape& other, const Value& value) {
  return fits_within(to_dims(other), value);
}

std::optional<double> scalar_of(const Value* value) {
  const Tensor* tensor = value ? value->constant() : nullptr;
  if (!tensor || tensor->size() != 1) return std::nullopt;
  return to_doubles(*tensor).front();
}

bool is_near(double number, double wanted) {
  return std::abs(number - wanted) <= 2e-5 * std::abs(wanted);
}

std::optional<Affine> as_affine(const Node* node) {
  if (!node) return std::nullopt;
  if (node->is("Neg")) return Affine{node->input(0), -1};
  const auto operands = with_constant(*node);
  if (!operands || operands->constant->size() != 1 || !is_float(operands->constant->type()))
    return std::nullopt;
  Value* input = operands->variable;
  // Inference loses ranks after a Reshape, but no pattern is ever made of scalars.
  if (std::ssize(operands->constant->shape()) > input->rank().value_or(1)) return std::nullopt;
  const double number = to_doubles(*operands->constant).front();
  if (node->is("Mul")) return Affine{input, number};
  if (node->is("Add")) return Affine{input, 1, number};
  if (node->is("Div") && !operands->constant_is_first) return Affine{input, 1 / number};
  if (!node->is("Sub")) return std::nullopt;
  return operands->constant_is_first ? Affine{input, -1, number} : Affine{input, 1, -number};
}

std::optional<Affine> as_scaling(const Node* node) {
  const auto affine = as_affine(node);
  return affine && affine->offset == 0 && std::isnormal(static_cast<float>(affine->factor))
             ? affine
             : std::nullopt;
}

const Value& without_scaling(const Value& value, double& factor) {
  constexpr int most_steps = 8;  // So that matching a long chain is not quadratic.
  const Value* rest = &value;
  for (int step = 0; step < most_steps; ++step) {
    const auto scaling = as_scaling(rest->producer());
    if (!scaling) break;
    factor *= scaling->factor;
    rest = scaling->input;
  }
  return *rest;
}

std::optional<std::vector<Node*>> nodes_between(const std::vector<Value*>& inputs,
                                                const Value& result) {
  std::vector<Node*> nodes{result.producer()};
  const auto is_inside = [&](const Node* node) { return std::ranges::count(nodes, node) > 0; };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* input : nodes[i]->inputs()) {
      if (!input || input->constant() || std::ranges::count(inputs, input) > 0) continue;
      if (!input->producer() || input->is_output()) return std::nullopt;
      if (!is_inside(input->producer())) nodes.push_back(input->producer());
    }
  }
  const auto is_read_inside = [&](const Node* node) {
    return std::ranges::all_of(node->output()->uses(), is_inside, &Use::node);
  };
  return std::all_of(nodes.begin() + 1, nodes.end(), is_read_inside) ? std::optional(nodes)
                                                                     : std::nullopt;
}

}  // namespace ferry::ir
