#include "cpu/layers/activation.h"

#include <cmath>
#include <numbers>

#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

using Curve = Activation::Curve;

/// The bounds are attributes before opset 11 and inputs from then on.
OrDeclined<Activation> read_clip(const Node& node, const Lowering& lowering) {
  Activation clip{.low = node.get_float("min", std::numeric_limits<float>::lowest()),
                  .high = node.get_float("max", std::numeric_limits<float>::max())};
  for (const auto& [index, bound] : {std::pair(1, &clip.low), std::pair(2, &clip.high)}) {
    if (!node.input(index)) continue;
    const std::span<const float> value = lowering.floats(node.input(index));
    if (value.size() != 1) return Declined{"its bounds are not float32 constants"};
    *bound = value[0];
  }
  if (clip.low <= clip.high) return clip;
  return Declined{"its lower bound is above its upper one"};
}

OrDeclined<Activation> read_activation(const Node& node, const Lowering& lowering) {
  if (node.op() == "Relu") return Activation{.low = 0};
  if (node.op() == "LeakyRelu") return Activation{Curve::leaky, node.get_float("alpha", 0.01F)};
  if (node.op() == "Sigmoid") return Activation{Curve::sigmoid};
  if (node.op() == "Tanh") return Activation{Curve::tanh};
  if (node.op() == "Gelu") {
    const bool exact = node.get_string("approximate", "none") != "tanh";
    return Activation{exact ? Curve::gelu : Curve::gelu_tanh};
  }
  if (node.op() == "HardSwish") return Activation{Curve::hard_swish, 1.0F / 6, 0.5F};
  if (node.op() == "HardSigmoid") {
    return Activation{Curve::hard_sigmoid, node.get_float("alpha", 0.2F),
                      node.get_float("beta", 0.5F)};
  }
  return read_clip(node, lowering);
}

OrDeclined<Lowered> lower_activation(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.any_rank(node.input(0));
  if (!rank) return lowering.unsuitable(node.input(0));
  const OrDeclined<Activation> activation = read_activation(node, lowering);
  if (!activation) return activation.declined();
  return Lowered{std::make_shared<ActivationLayer>(*activation),
                 {node.input(0)},
                 *rank,
                 *rank,
                 lowering.layout(node.input(0))};
}

}  // namespace

float apply(const Activation& activation, float x) {
  const float gate = std::clamp(activation.alpha * x + activation.beta, 0.0F, 1.0F);
  switch (activation.curve) {
    case Curve::none: break;
    case Curve::leaky: return x < 0 ? activation.alpha * x : x;
    case Curve::sigmoid: return 1 / (1 + std::exp(-double{x}));
    case Curve::silu: return x / (1 + std::exp(-double{x}));
    case Curve::hard_sigmoid: return gate;
    case Curve::hard_swish: return x * gate;
    case Curve::tanh: return std::tanh(double{x});
    case Curve::gelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Curve::gelu_tanh: return x / (1 + std::exp(-x * (gelu_linear + gelu_cubic * x * x)));
  }
  return std::clamp(x, activation.low, activation.high);
}

Job ActivationLayer::schedule(const Operands& operands, const Machine& machine, int threads) const {
  const Dims dims = operands.output.dims;
  return job_over_bands("activation", 1.0 * dims.pixels() * dims.c, operands, {}, threads,
                        [isa = machine.cpu.isa, activation = activation_](
                            const View& input, const View& output, Range pixels) {
                          activate(isa, input, output, activation, pixels);
                        });
}

Operators activation_operators() {
  return {
      {"Clip", lower_activation, Need::as_its_result},
      {"Gelu", lower_activation, Need::as_its_result},
      {"HardSigmoid", lower_activation, Need::as_its_result},
      {"HardSwish", lower_activation, Need::as_its_result},
      {"LeakyRelu", lower_activation, Need::as_its_result},
      {"Relu", lower_activation, Need::as_its_result},
      {"Sigmoid", lower_activation, Need::as_its_result},
      {"Tanh", lower_activation, Need::as_its_result},
  };
}

}  // namespace ferry::cpu
