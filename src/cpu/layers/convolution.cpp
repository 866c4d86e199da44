#include "cpu/layers/convolution.h"

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/transpose.h"
#include "cpu/layers/direct.h"
#include "cpu/layers/split.h"
#include "cpu/layers/winograd.h"
#include "ferry/error.h"

namespace ferry::cpu {

Dims ConvolutionDescription::output_dims(const Dims& input) const {
  if (input.c != filters.inputs) {
    throw Error("the weights take " + std::to_string(filters.inputs) +
                " channels, but the input has " + std::to_string(input.c));
  }
  return rule.output_dims(input, filters.outputs);
}

const float* ConvolutionDescription::pack_bias(const Machine& machine, WeightStore& store) const {
  float* packed = store.allocate(machine.padded(filters.outputs));
  for (Index c = 0; c < filters.outputs && !bias.empty(); ++c)
    packed[c] = bias[c % bias.size()] * bias_scale;
  return packed;
}

bool ConvolutionDescription::wants_dense_pixels() const {
  constexpr Index few_channels = 8;
  return filters.inputs < few_channels && filters.groups == 1 && rule.stated().x.dilation == 1;
}

bool Convolution::windows_overlap() const {
  const Window& window = description_.rule.stated();
  return window.y.extent() > window.y.stride || window.x.extent() > window.x.stride;
}

void Convolution::prepare(const Machine& machine, WeightStore& store) {
  SourceFilters filters = description_.filters;
  store_ = &store;
  zeros_ = store.allocate(machine.padded(filters.inputs));
  bias_ = description_.pack_bias(machine, store);

  std::vector<float> converted;
  if (description_.transposed || description_.weight_scale != 1) {
    converted.assign(filters.weights, filters.weights + filters.inputs * filters.outputs);
    if (description_.transposed) {
      transpose(machine.isa, filters.inputs, filters.outputs, filters.weights, filters.outputs,
                converted.data(), filters.inputs);
    }
    for (float& weight : converted) weight *= description_.weight_scale;
    filters.weights = converted.data();
  }
  if (is_depthwise()) {
    depthwise_weights_ = pack_depthwise(filters, machine, store);
  } else {
    panels_ = pack_panels(filters, machine, store);
  }
}

Dims Convolution::output_dims(std::span<const Dims> inputs) const {
  return description_.output_dims(inputs[0]);
}

std::optional<Window> Convolution::frame(const Dims& input) const {
  if (!description_.wants_dense_pixels()) return std::nullopt;
  return description_.rule.window_for(input);
}

Job Convolution::schedule(const Operands& operands, const Machine& machine, int threads) const {
  // A frame has its padding already, so only the window's kernel and stride matter then.
  const Window window = description_.rule.window_for(operands.inputs[0].dims);
  const Epilogue epilogue{bias_, operands.residual, operands.activation};
  Job job =
      choose_algorithm({panels_, operands.inputs[0], operands.output, window, epilogue, zeros_},
                       operands.framed, machine, threads);
  job.flops = description_.flops(operands.output.dims);
  return job;
}

Job Convolution::choose_algorithm(PackedConvolution convolution, bool framed,
                                  const Machine& machine, int threads) const {
  if (is_depthwise()) {
    const Depthwise depthwise{convolution.input, convolution.output, convolution.window,
                              depthwise_weights_, convolution.epilogue};
    return job_over_pixels(
        "depthwise", 0, convolution.output.dims, threads,
        [=, isa = machine.isa](Range pixels) { convolve(isa, depthwise, pixels); });
  }
  const Index tile_size = framed ? 0 : choose_winograd_tile(convolution, machine);
  if (tile_size == 0) return schedule_direct(convolution, framed, machine, threads);

  const std::lock_guard lock(winograd_mutex_);
  std::vector<Panel>& transformed = winograd_panels_[tile_size];
  if (transformed.empty()) transformed = transform_panels(panels_, tile_size, machine, *store_);
  convolution.panels = transformed;
  return schedule_winograd(convolution, tile_size, machine, threads);
}

}  // namespace ferry::cpu
