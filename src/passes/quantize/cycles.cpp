#include "passes/quantize/cycles.h"

#include <algorithm>

#include "data/interface.h"
#include "ir/builder.h"

namespace ferry::passes::quantization {
namespace {

bool suits_winograd(const Layer& layer) {
  const auto is_one = [](std::int64_t each) { return each == 1; };
  return layer.kind == Layer::Kind::convolution && layer.taps == 9 && layer.groups == 1 &&
         layer.group_inputs() >= 8 && std::ranges::all_of(layer.node->get_ints("strides"), is_one);
}

Cycles cycles_of(const Layer& layer, double inputs, double outputs) {
  const auto weights = static_cast<double>(layer.channels * layer.depth);
  // The time stays the same, but a smaller file is worth a little too.
  if (layer.is_weight_only) return {.in_float = weights / 16};

  const auto depth = static_cast<double>(layer.depth);
  if (layer.is_depthwise()) {
    return {outputs * (0.25 + depth / 28) + inputs / 8, outputs * (0.3 + depth / 64) + inputs / 32};
  }
  const bool is_transposed = layer.kind == Layer::Kind::transposed_convolution;
  const double products = outputs * depth / static_cast<double>(is_transposed ? layer.taps : 1);
  const double gathered = layer.taps > 1 ? products / static_cast<double>(layer.channels) / 16 : 0;
  // A float weight comes from memory at about one a cycle.
  return {products / (suits_winograd(layer) ? 56 : 28) + weights + (inputs + outputs) / 8,
          products / 100 + weights / 4 + gathered + inputs / 8 + outputs / 5};
}

}  // namespace

std::vector<Cycles> estimate_cycles(const Module& module, const std::vector<Layer>& layers,
                                    const Tensors& inputs) {
  Module sized = verification::with_shapes(module, verification::shapes_of(inputs));
  std::vector<Cycles> all;
  for (const Layer& layer : layers) {
    const auto size_of = [&](const Value* value, std::size_t least) {
      return std::max(value ? known_size(ir::Builder::twin(sized, *value)) : 0,
                      static_cast<double>(least));
    };
    all.push_back(cycles_of(layer, size_of(layer.input, layer.group_inputs()),
                            size_of(layer.node->output(), layer.channels)));
  }
  return all;
}

}  // namespace ferry::passes::quantization
