#include "passes/quantize/saturation.h"

#include <cmath>
#include <utility>

namespace ferry::passes::quantization {
namespace {

int step_of(float value, const QuantParams& grid) {
  const float step = std::rint(value / grid.scale) + static_cast<float>(grid.zero);
  return static_cast<int>(std::clamp(step, 0.0F, 255.0F));
}

}  // namespace

Saturates find_saturation(const Layer& layer, const Tensor& weights, const Matrix& patches,
                          const std::vector<QuantParams>& grids) {
  // Depthwise kernels widen each product, and ONNX Runtime has no int8 ConvTranspose.
  if (layer.is_depthwise() || layer.is_weight_only ||
      layer.kind == Layer::Kind::transposed_convolution) {
    return Saturates::never;
  }
  const std::size_t planes = layer.group_inputs();

  // The kernels take a window with its channels last.
  std::vector<std::size_t> order(layer.depth);
  for (std::size_t i = 0; i < layer.depth; ++i) {
    order[i] = i % planes * (layer.depth / planes) + i / planes;
  }
  const std::span<const std::int8_t> values = weights.values<std::int8_t>();
  Saturates result = Saturates::never;
  for (std::size_t channel = 0; channel < layer.channels; ++channel) {
    const std::size_t group_start = channel / (layer.channels / layer.groups) * layer.depth;
    for (std::size_t i = 0; i + 1 < layer.depth; i += 2) {
      const std::int8_t first = values[layer.weight_index(channel, order[i])];
      const std::int8_t second = values[layer.weight_index(channel, order[i + 1])];
      if (std::in_range<std::int16_t>(255 * (first + second))) continue;
      result = Saturates::possibly;
      for (std::size_t row = 0; row < grids.size(); ++row) {
        const float* patch = patches[row] + group_start;
        const int sum = first * step_of(patch[order[i]], grids[row]) +
                        second * step_of(patch[order[i + 1]], grids[row]);
        if (!std::in_range<std::int16_t>(sum)) return Saturates::on_samples;
      }
    }
  }
  return result;
}

}  // namespace ferry::passes::quantization
