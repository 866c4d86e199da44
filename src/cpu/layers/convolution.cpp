#include "cpu/layers/convolution.h"

#include "cpu/kernels/stem.h"
#include "cpu/layers/depthwise.h"
#include "cpu/layers/direct.h"
#include "cpu/layers/stem.h"
#include "cpu/layers/winograd.h"
#include "cpu/layers/winograd_blocks.h"
#include "ferry/error.h"

namespace ferry::cpu {

Dims ConvolutionDescription::output_dims(const Dims& input) const {
  if (input.c != filters.inputs) {
    throw Error("the weights take " + std::to_string(filters.inputs) +
                " channels, but the input has " + std::to_string(input.c));
  }
  if (is_pointwise()) return {input.n, input.h, input.w, filters.outputs};
  return rule.output_dims(input, filters.outputs);
}

const float* ConvolutionDescription::pack_bias(const Machine& machine, WeightStore& store) const {
  float* packed = store.allocate(machine.padded(filters.outputs));
  for (Index c = 0; c < filters.outputs && !bias.empty(); ++c)
    packed[c] = bias[c % bias.size()] * bias_scale * scale(c);
  return packed;
}

bool ConvolutionDescription::wants_dense_pixels() const {
  constexpr Index few_channels = 8;
  return filters.inputs < few_channels && filters.groups == 1 && rule.stated().x.dilation == 1;
}

double Convolution::gain() const {
  const Index outputs = description_.filters.outputs;
  // A few channels leave most of a vector idle.
  constexpr Index fewest_outputs = 8;
  if (outputs < fewest_outputs) return 0;
  // A plain GEMM gains only by what is fused into it, and by prefetching its weights.
  constexpr Index narrowest_gemm = 32;
  const Window& window = description_.rule.stated();
  const bool windows_overlap =
      window.y.extent() > window.y.stride || window.x.extent() > window.x.stride;
  if (!windows_overlap) return outputs < narrowest_gemm ? 0 : 0.25;
  // A depthwise layer does little work, and ONNX Runtime's is fast on multiples of 4 channels.
  return is_depthwise() && outputs % 4 == 0 ? 0.5 : 1;
}

void Convolution::prepare(const Machine& machine, WeightStore& store) {
  const SourceFilters& filters = description_.filters;
  store_ = &store;
  zeros_ = store.allocate(machine.padded(filters.inputs));
  bias_ = description_.pack_bias(machine, store);

  constexpr Index fewest_narrow_inputs = 32;
  const bool is_bf16 =
      machine.bf16 && filters.groups == 1 && filters.inputs >= fewest_narrow_inputs;
  kernel_ = is_bf16 ? machine.bf16 : machine.f32;
  if (is_depthwise()) {
    depthwise_weights_ = pack_depthwise(filters, machine, store);
  } else if (is_bf16 && tile_sizes_for(description_.rule.stated()).empty()) {
    WeightStore temporary;
    derived_panels_[0] = panels_to_bf16(pack(machine, temporary), filters.taps, machine, store);
  } else {
    panels_ = pack(machine, store);
  }
}

std::vector<Panel> Convolution::pack(const Machine& machine, WeightStore& store) const {
  const SourceFilters& filters = description_.filters;
  if (!description_.transposed && description_.weight_scale == 1 && description_.scales.empty()) {
    return pack_panels(filters, machine, store);
  }
  std::vector<float> scales(filters.outputs);
  for (Index c = 0; c < filters.outputs; ++c)
    scales[c] = description_.weight_scale * description_.scale(c);
  return pack_matrix(filters, description_.transposed, scales, machine, store);
}

Dims Convolution::output_dims(std::span<const Dims> inputs) const {
  return description_.output_dims(inputs[0]);
}

std::optional<Window> Convolution::prepadding(const Dims& input) const {
  if (!description_.wants_dense_pixels()) return std::nullopt;
  const Window window = description_.rule.window_for(input);
  const Dims output = description_.output_dims(input);
  return is_winograd_stem(window, input.c, output) ? prepadding_for_stem(window, input, output)
                                                   : window;
}

Job Convolution::schedule(const Operands& operands, const Machine& machine, int threads) const {
  // A prepadded input already has its padding, so only the window's kernel and stride matter.
  const Window window = description_.rule.window_for(operands.inputs[0].dims);
  const Epilogue epilogue{bias_, operands.residual, operands.activation};
  Job job = choose_algorithm({panels_, operands.inputs[0], operands.output, window, epilogue,
                              zeros_, kernel_, operands.follows_relu, operands.live},
                             operands, machine, threads);
  job.flops = description_.flops(operands.output.dims);
  if (job.bytes == 0)
    job.bytes =
        4.0 / kernel_->kr() * description_.filters.filter_size() * description_.filters.outputs;
  return job;
}

Job Convolution::choose_algorithm(PackedConvolution convolution, const Operands& operands,
                                  const Machine& machine, int threads) const {
  if (is_depthwise()) {
    const Depthwise depthwise{convolution.input, convolution.output, convolution.window,
                              depthwise_weights_, convolution.epilogue};
    Job job = schedule_depthwise("depthwise", depthwise, convolution.output.dims, machine, threads);
    job.band = {
        depthwise.window.y, [=, isa = machine.cpu.isa](const View& input, const View& output,
                                                       Range pixels, std::byte* /*scratch*/) {
          const Range rows{pixels.begin / output.dims.w, pixels.end / output.dims.w};
          convolve(
              isa,
              Depthwise{input, output, depthwise.window, depthwise.weights, depthwise.epilogue},
              rows, {0, output.dims.c});
        }};
    return job;
  }
  const bool is_prepadded = operands.is_prepadded;
  const bool is_stem =
      is_prepadded && !operands.has_outliers &&
      is_winograd_stem(convolution.window, convolution.input.dims.c, convolution.output.dims);
  const Index tile_size = is_stem ? Stem::tile_size
                          : is_prepadded || operands.has_outliers
                              ? 0
                              : choose_winograd_tile(convolution, machine);
  if (tile_size != 0 || convolution.is_bf16()) {
    const std::lock_guard lock(derived_mutex_);
    std::vector<Panel>& derived = derived_panels_[tile_size];
    if (derived.empty()) {
      derived = is_stem ? transform_stem(panels_, convolution.window, machine, *store_)
                : tile_size != 0
                    ? transform_panels(panels_, convolution.window, tile_size, machine, *store_)
                    : panels_to_bf16(panels_, convolution.window.taps(), machine, *store_);
    }
    convolution.panels = derived;
  }
  if (tile_size == 0) return schedule_direct(convolution, is_prepadded, machine, threads);
  Job job = is_stem ? schedule_stem(convolution, machine, threads)
                    : schedule_winograd(convolution, tile_size, machine, threads);
  job.spreads_outliers = true;
  return job;
}

}  // namespace ferry::cpu
