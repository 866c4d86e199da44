// Activations, as single nodes and as exporters spell them out.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ir/patterns/gelu.h"
#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {
namespace {

constexpr float largest = std::numeric_limits<float>::max();
constexpr float sixth = 1.0F / 6;

using ir::is_near;

/// x, if `value` is x + `number`.
const Value* less(const Value& value, double number, const Context& context) {
  const auto split = split_constant(value, "Add", context);
  const bool fits =
      split && split->constant->size() == 1 && is_near(floats_of(*split->constant)[0], number);
  return fits ? split->variable : nullptr;
}

/// A product, as one number and the factors that are not constant.
struct Product {
  double number = 1;
  std::vector<const Value*> factors;

  /// `whole` is not taken apart, even if it is a product itself.
  void include(const Value& value, const Value* whole, int depth = 3) {
    const Value* rest = &value;
    if (rest != whole) {
      double factor = 1;
      double own = 1;
      rest = &without_scaling(value, factor);
      if (whole && rest == &without_scaling(*whole, own)) rest = whole;
      number *= rest == whole ? factor / own : factor;
    }
    const Node* node = rest != whole && depth > 0 ? rest->produced_by("Mul") : nullptr;
    if (!node) return factors.push_back(rest);
    for (const Value* input : node->inputs()) include(*input, whole, depth - 1);
  }
};

struct Bounds {
  std::optional<float> low, high;  ///< Empty where one is computed.
};

Bounds bounds_of(const Node& clip, const Context& context) {
  return {clip.input(1) ? context.scalar(clip.input(1)) : clip.get_float("min", -largest),
          clip.input(2) ? context.scalar(clip.input(2)) : clip.get_float("max", largest)};
}

/// x * gate(x) is `gain` times what this layer gives.
struct Gate {
  const Value* x;
  const char* type;
  Settings settings;
  float gain = 1;
};

std::optional<Gate> match_gate(const Value& value, const Context& context) {
  const Node* node = value.producer();
  if (!node) return std::nullopt;
  if (node->is("Sigmoid")) return Gate{node->input(0), "Swish"};
  if (node->is("HardSigmoid") && node->get_float("alpha", 0.2F) > 0) {
    return Gate{
        node->input(0),
        "HardSwish",
        {curve::alpha(node->get_float("alpha", 0.2F)), curve::beta(node->get_float("beta", 0.5F))}};
  }
  if (node->is("Clip")) {
    const auto [low, high] = bounds_of(*node, context);
    const Value* x = low == 0 && high == 6 ? less(*node->input(0), 3, context) : nullptr;
    if (x) return Gate{x, "HardSwish", {curve::alpha(sixth), curve::beta(0.5F)}, 6};
  }
  if (const Node* softplus = node->is("Tanh") ? node->input(0)->produced_by("Softplus") : nullptr) {
    return Gate{softplus->input(0), "Mish"};
  }
  return std::nullopt;
}

Array clip_to_bounds(const Node& node, Context& context) {
  const auto [low, high] = bounds_of(node, context);
  Array x = context.input(node);
  if (low && high) return clamp(x, std::min(*low, *high), *high);
  if (node.input(1)) x = binary(binary_op::Type::max, x, context.input(node, 1));
  return node.input(2) ? binary(binary_op::Type::min, x, context.input(node, 2)) : x;
}

Array parametric_relu(const Node& node, Context& context) {
  const Array x = context.input(node);
  const Array slope = context.input(node, 1);
  if (const auto number = slope.scalar()) return apply("ReLU", x, {relu::slope(*number)});
  const Dim count = product(slope.shape);
  const int axis = x.rank() - static_cast<int>(plain_dims(slope.shape).size());
  if (context.constant(node.input(1)) && axis >= 0 && x.shape[axis] == count &&
      plain_dims(slope.shape)[0] == count) {
    if (const auto [input, place] = view_along(x, axis); place == 0) {
      return apply("PReLU", input, {prelu::slope_count(fixed(count, "the number of slopes"))},
                   {{context.weights(node, 1, "slope")}});
    }
  }
  return apply("ReLU", x) + binary(binary_op::Type::min, x, 0) * slope;
}

/// A lowering that needs only the node's attributes and its first input.
template <typename Function>
auto on_input(Function function) {
  return [=](const Node& node, Context& context) { return function(node, context.input(node)); };
}

auto as_layer(const char* type, const Settings& settings = {}) {
  return [=](const Node& node, Context& context) {
    return apply(type, context.input(node), settings);
  };
}

Array leaky_relu(const Node& node, const Array& x) {
  return apply("ReLU", x, {relu::slope(node.get_float("alpha", 0.01F))});
}

Array exponential_unit(const Node& node, const Array& x) {
  if (node.is("Selu")) {
    return apply("SELU", x,
                 {curve::alpha(node.get_float("alpha", 1.6732632F)),
                  curve::beta(node.get_float("gamma", 1.050701F))});
  }
  return apply(node.is("Elu") ? "ELU" : "CELU", x, {curve::alpha(node.get_float("alpha", 1))});
}

Array hard_sigmoid(const Node& node, const Array& x) {
  const float alpha = node.get_float("alpha", 0.2F);
  const float beta = node.get_float("beta", 0.5F);
  if (alpha <= 0) return clamp(x * alpha + beta, 0, 1);
  return apply("HardSigmoid", x, {curve::alpha(alpha), curve::beta(beta)});
}

Array gaussian_unit(const Node& node, const Array& x) {
  return apply("GELU", x, {gelu::uses_tanh(node.get_string("approximate", "none") == "tanh")});
}

// ncnn's Softplus overflows, so for large x this gives x itself.
Array softplus(const Node&, const Array& x) {
  constexpr float straight_from = 20;
  return binary(binary_op::Type::max, x, apply("Softplus", clamp(x, -largest, straight_from)));
}

Array softsign(const Node&, const Array& x) { return x / (unary(unary_op::Type::abs, x) + 1); }

Array thresholded_relu(const Node& node, const Array& x) {
  return x * is_above(x, node.get_float("alpha", 1));
}

Array swish(const Node& node, const Array& x) {
  const float alpha = node.get_float("alpha", 1);
  return alpha == 1 ? apply("Swish", x) : x * apply("Sigmoid", x * alpha);
}

}  // namespace

std::optional<Array> lower_gated_activation(const Node& node, Context& context) {
  if (!node.is("Mul") && !node.is("Div")) return std::nullopt;
  const auto times = [](const Array& x, double gain) {
    return x * (is_near(gain, 1) ? 1 : static_cast<float>(gain));
  };
  if (const auto found = match_gelu(*node.output())) {
    return times(apply("GELU", context.array(*found->input), {gelu::uses_tanh(found->is_tanh)}),
                 found->gain);
  }
  Product candidates;
  candidates.include(*node.output(), nullptr);
  for (const Value* candidate : candidates.factors) {
    const auto gate = match_gate(*candidate, context);
    if (!gate || gate->x->rank() != node.output()->rank()) continue;
    Product product;
    product.include(*node.output(), gate->x);
    const std::array wanted = {gate->x, candidate};
    if (!std::ranges::is_permutation(product.factors, wanted)) continue;
    return times(apply(gate->type, context.array(*gate->x), gate->settings),
                 product.number * gate->gain);
  }
  return std::nullopt;
}

Operators activation_operators() {
  return {
      {"Relu", "ReLU", as_layer("ReLU")},
      {"LeakyRelu", "ReLU", on_input(leaky_relu)},
      {"PRelu", "PReLU for slopes by channel; else arithmetic", parametric_relu},
      {"Clip", "Clip", clip_to_bounds},
      {"Sigmoid", "Sigmoid", as_layer("Sigmoid")},
      {"Tanh", "TanH", as_layer("TanH")},
      {"Erf", "Erf", as_layer("Erf")},
      {"Elu, Celu, Selu", "ELU, CELU, SELU", on_input(exponential_unit)},
      {"HardSigmoid", "HardSigmoid", on_input(hard_sigmoid)},
      {"HardSwish", "HardSwish, also where it is spelled out",
       as_layer("HardSwish", {curve::alpha(sixth), curve::beta(0.5F)})},
      {"Swish", "Swish, also where it is spelled out", on_input(swish)},
      {"Mish", "Mish, also where it is spelled out", as_layer("Mish")},
      {"Gelu", "GELU, also where it is spelled out", on_input(gaussian_unit)},
      {"Softplus", "Softplus, kept from overflowing", on_input(softplus)},
      {"Softsign", "Arithmetic", on_input(softsign)},
      {"ThresholdedRelu", "Threshold and BinaryOp", on_input(thresholded_relu)},
  };
}

}  // namespace ferry::ncnn
