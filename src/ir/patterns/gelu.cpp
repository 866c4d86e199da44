#include "ir/patterns/gelu.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ir/patterns/arithmetic.h"

namespace ferry::ir {
namespace {

constexpr int most_steps = 8;

/// The coefficients, from the constant one up.
using Cubic = std::array<double, 4>;

std::optional<Cubic> multiplied(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (a[i] * b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> as_cubic(const Value& value, const Value& x, int depth = most_steps) {
  if (&value == &x) return Cubic{0, 1};
  const Node* node = value.producer();
  if (!node || depth == 0) return std::nullopt;
  if (const auto affine = as_affine(node)) {
    auto result = as_cubic(*affine->input, x, depth - 1);
    if (result) result = multiplied(*result, {affine->factor});
    if (result) result->front() += affine->offset;
    return result;
  }
  if (!node->is("Add") && !node->is("Mul") && !node->is("Pow")) return std::nullopt;
  auto first = as_cubic(*node->input(0), x, depth - 1);
  if (!first) return std::nullopt;
  if (node->is("Pow")) {
    const auto power = scalar_of(node->input(1));
    const auto square = multiplied(*first, *first);
    if (!square || power == 2) return square;
    return power == 3 ? multiplied(*square, *first) : std::nullopt;
  }
  const auto second = as_cubic(*node->input(1), x, depth - 1);
  if (!second) return std::nullopt;
  if (node->is("Mul")) return multiplied(*first, *second);
  std::ranges::transform(*first, *second, first->begin(), std::plus());
  return first;
}

bool is_argument_for(const Node& curve, const Value& x) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Cubic wanted =
      curve.is("Erf") ? Cubic{0, 1 / std::numbers::sqrt2} : Cubic{0, slope, 0, 0.044715 * slope};
  const auto found = as_cubic(*curve.input(0), x);
  return found && std::ranges::equal(*found, wanted, is_near);
}

/// The value as `factor * input + offset`, going back through as many affine nodes as possible.
Affine unfold(Value& value) {
  Affine whole{&value};
  for (int i = 0; i < most_steps; ++i) {
    const auto step = as_affine(whole.input->producer());
    if (!step) break;
    whole = {step->input, whole.factor * step->factor, whole.offset + whole.factor * step->offset};
  }
  return whole;
}

/// x * (linear + curved * curve), where the curve is GELU's of x.
struct Gated {
  Gelu gelu;
  double linear = 0;
  double curved = 0;
};

std::optional<Gated> as_gated(const Value& value) {
  double scale = 1;
  const Node* product = without_scaling(value, scale).produced_by("Mul");
  if (!product) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    const Affine gate = unfold(*product->input(side));
    const Node* curve = gate.input->producer();
    if (!curve || (!curve->is("Erf") && !curve->is("Tanh"))) continue;
    Affine x{product->input(1 - side), scale};
    for (int i = 0; i < most_steps; ++i) {
      if (is_argument_for(*curve, *x.input)) {
        return Gated{{x.input, curve->is("Tanh")}, x.factor * gate.offset, x.factor * gate.factor};
      }
      const auto step = as_scaling(x.input->producer());
      if (!step) break;
      x = {step->input, x.factor * step->factor};
    }
  }
  return std::nullopt;
}

/// The same multiplied out: linear * x + curved * x * curve.
std::optional<Gated> as_gated_sum(const Node& sum) {
  for (const std::size_t side : {0, 1}) {
    std::optional<Gated> gated = as_gated(*sum.input(side));
    const auto term = gated ? as_cubic(*sum.input(1 - side), *gated->gelu.input) : std::nullopt;
    if (!term || *term != Cubic{0, (*term)[1]}) continue;
    gated->linear += (*term)[1];
    return gated;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Gelu> match_gelu(const Value& result) {
  double outer = 1;
  const Value& inner = without_scaling(result, outer);
  const Node* sum = inner.produced_by("Add");
  std::optional<Gated> gated = sum ? as_gated_sum(*sum) : as_gated(inner);
  if (!gated || !is_near(gated->linear, gated->curved)) return std::nullopt;
  gated->gelu.gain = 2 * outer * gated->curved;
  return gated->gelu;
}

}  // namespace ferry::ir
