// Matchers for arithmetic with constants, which the patterns are built from.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace ferry::ir {

/// A node with two operands, of which exactly one is a constant.
struct WithConstant {
  Value* variable;
  const Tensor* constant;
  bool constant_is_first;
};
std::optional<WithConstant> with_constant(const Node& node);

/// Whether broadcasting `other` against `value` provably leaves the shape of `value`.
bool broadcasts_into(const Value& other, const Value& value);
bool broadcasts_into(const Shape& other, const Value& value);

/// A constant of one element.
std::optional<double> scalar_of(const Value* value);

/// Whether a constant equals `wanted`, allowing for exporters' rounding.
bool is_near(double number, double wanted);

/// A node that gives `factor * input + offset` in floating point, in the shape of its input.
struct Affine {
  Value* input = nullptr;
  double factor = 1;
  double offset = 0;
};
std::optional<Affine> as_affine(const Node* node);
std::optional<Affine> as_scaling(const Node* node);  ///< One with no offset, and a normal factor.

/// Strips the scalar multiplications off `value`, and multiplies them into `factor`.
const Value& without_scaling(const Value& value, double& factor);

/// The nodes that compute `result` from `inputs` and constants, unless another node reads a value
/// between them. Those are the nodes that one fused node would replace.
std::optional<std::vector<Node*>> nodes_between(const std::vector<Value*>& inputs,
                                                const Value& result);

}  // namespace ferry::ir
