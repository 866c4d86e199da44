#include "ir/patterns/norm.h"

#include <algorithm>

#include "ir/patterns/arithmetic.h"

namespace ferry::ir {
namespace {

/// The `v` of sqrt(v), or of 1 / sqrt(v).
const Value* radicand_of(const Value& value, bool is_inverse) {
  const Node* node = value.producer();
  if (!node) return nullptr;
  if (node->is("Pow") && scalar_of(node->input(1)) == (is_inverse ? -0.5 : 0.5)) {
    return node->input(0);
  }
  if (!is_inverse) return node->is("Sqrt") ? node->input(0) : nullptr;
  const bool inverts =
      node->is("Reciprocal") || (node->is("Div") && scalar_of(node->input(0)) == 1);
  return inverts ? radicand_of(*node->inputs().back(), false) : nullptr;
}

bool is_square_of(const Value& value, const Value* base) {
  const Node* node = value.producer();
  if (!node || node->input(0) != base) return false;
  return (node->is("Mul") && node->input(1) == base) ||
         (node->is("Pow") && scalar_of(node->input(1)) == 2);
}

/// Sorted, and counted from the end. Empty unless it is a mean that keeps its axes.
Ints axes_of_mean(const Node* node) {
  if (!node || !node->is("ReduceMean") || node->get_int("keepdims", 1) == 0) return {};
  Ints axes = node->ints_from("axes", 1).value_or(Ints());
  const auto rank = node->input(0)->rank();
  for (std::int64_t& axis : axes) {
    if (axis >= 0 && !rank) return {};
    if (axis >= 0) axis -= *rank;
  }
  std::ranges::sort(axes);
  return axes;
}

std::optional<Norm> match_division(const Node* division) {
  if (!division || (!division->is("Div") && !division->is("Mul"))) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    if (side == 1 && division->is("Div")) break;
    Value* deviation = division->input(side);
    const Value* radicand = radicand_of(*division->input(1 - side), division->is("Mul"));
    const auto padded = radicand ? as_affine(radicand->producer()) : std::nullopt;
    if (!padded || padded->factor != 1 || padded->offset < 0) continue;
    const Node* variance = padded->input->producer();
    const Ints axes = axes_of_mean(variance);
    if (axes.empty() || !is_square_of(*variance->input(0), deviation)) continue;
    const Node* difference = deviation->produced_by("Sub");
    const Node* mean = difference ? difference->input(1)->producer() : nullptr;
    const bool is_centered = axes == axes_of_mean(mean) && mean->input(0) == difference->input(0);
    return Norm{is_centered ? mean->input(0) : deviation, axes, static_cast<float>(padded->offset),
                is_centered};
  }
  return std::nullopt;
}

/// If `value` is `op` of a constant and of something that nothing else reads, steps back to that
/// and returns the constant.
Value* take_constant(const Value*& value, std::string_view op) {
  const Node* node = value->produced_by(op);
  const auto operands = node ? with_constant(*node) : std::nullopt;
  if (!operands || !operands->variable->only_user()) return nullptr;
  value = operands->variable;
  return node->input(operands->constant_is_first ? 0 : 1);
}

}  // namespace

std::optional<Norm> match_norm(const Value& result) {
  const Value* rest = &result;
  Value* bias = take_constant(rest, "Add");
  Value* scale = take_constant(rest, "Mul");
  std::optional<Norm> norm = match_division(rest->producer());
  if (norm) std::tie(norm->scale, norm->bias) = std::pair(scale, bias);
  return norm;
}

}  // namespace ferry::ir
