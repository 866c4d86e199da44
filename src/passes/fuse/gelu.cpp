// x/2 * (1 + erf(x / sqrt(2)))                       = Gelu(x)
// x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))  = FastGelu(x)
// Gelu(x + bias)                                     = BiasGelu(x, bias)
//
// The curve's argument is read as a polynomial in x, and the factors around it are multiplied out,
// so that their order and grouping do not matter.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "graph/fused_operators.h"
#include "passes/fuse/context.h"

namespace ferry::passes::fusion {
namespace {

constexpr std::int64_t first_opset_with_gelu = 20;

/// The coefficients, from the constant one up.
using Cubic = std::array<double, 4>;

bool is_near(double a, double b) { return std::abs(a - b) <= 2e-5 * std::abs(b); }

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

std::optional<Cubic> as_cubic(const Value& value, const Value& x, int depth = 8) {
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

struct Gelu {
  Value* x = nullptr;
  Value* result = nullptr;
};

std::optional<Gelu> match_gelu(const Node& curve) {
  // The gate is `factor * curve + offset`.
  const Value* gate = curve.output();
  double factor = 1;
  double offset = 0;
  while (const auto step = as_affine(gate->only_user())) {
    factor *= step->factor;
    offset = offset * step->factor + step->offset;
    gate = gate->only_user()->output();
  }
  const Node* product = gate->only_user();
  if (!product || !product->is("Mul") || !is_near(offset, factor)) return std::nullopt;

  Gelu gelu{product->input(product->input(0) == gate ? 1 : 0), product->output()};
  while (!is_argument_for(curve, *gelu.x)) {
    const auto step = as_scaling(gelu.x->producer());
    if (!step) return std::nullopt;
    factor *= step->factor;
    gelu.x = step->input;
  }
  while (!is_near(factor, 0.5)) {
    const auto step = as_scaling(gelu.result->only_user());
    if (!step) return std::nullopt;
    factor *= step->factor;
    gelu.result = gelu.result->only_user()->output();
  }
  return gelu;
}

}  // namespace

Outcome fuse_gelu(Node& curve, Rewriter& rewriter, Context& context) {
  const auto gelu = match_gelu(curve);
  if (!gelu) return no_match();
  if (std::string why = why_not_float32(*gelu->x); !why.empty()) return declined(std::move(why));
  const bool is_tanh = curve.is("Tanh");
  Node& last = *gelu->result->producer();
  Value* result = nullptr;
  if (rewriter.opset() >= first_opset_with_gelu) {
    result = rewriter.add(last, "Gelu", {gelu->x},
                          {{"approximate", std::string(is_tanh ? "tanh" : "none")}});
  } else if (context.target == Target::tensorrt) {
    return declined("before opset 20 only ONNX Runtime has a Gelu, and TensorRT fuses its own");
  } else {
    result = add_fused(rewriter, last, is_tanh ? "FastGelu" : "Gelu", {gelu->x}).output();
  }
  context.replace(*gelu->result, *result, rewriter);
  return rewritten();
}

Outcome fuse_bias_gelu(Node& gelu, Rewriter& rewriter, Context& context) {
  const bool is_fast = graph::is_fused(gelu, "FastGelu") && !gelu.input(1);
  if (!is_fast && !gelu.is("Gelu") && !graph::is_fused(gelu, "Gelu")) return no_match();
  const auto [input, bias] = split_bias(*gelu.input(0), context.shapes);
  if (!bias) return no_match();
  if (std::string why = why_not_float32(*input); !why.empty()) return declined(std::move(why));
  const bool is_tanh = is_fast || gelu.get_string("approximate", "none") == "tanh";
  const Node& fused = add_fused(rewriter, gelu, is_tanh ? "FastGelu" : "BiasGelu", {input, bias});
  context.replace(*gelu.output(), *fused.output(), rewriter);
  return rewritten();
}

}  // namespace ferry::passes::fusion
