#include "cpu/layers/int8/convolution.h"

#include "cpu/kernels/int8/depthwise.h"
#include "cpu/layers/depthwise.h"
#include "cpu/layers/int8/algorithms.h"

namespace ferry::cpu {

bool QuantizedConvolution::takes(const ConvolutionDescription& description,
                                 const QuantizedConstant& weights) {
  constexpr Index longest_sum = std::numeric_limits<std::int32_t>::max() / (255 * 255);
  return is_8_bit(weights.integers().type()) &&
         weights.is_sliced_by(description.transposed ? 1 : 0) &&
         description.filters.filter_size() <= longest_sum;
}

void QuantizedConvolution::prepare(const Machine& machine, WeightStore& store) {
  SourceFilters shape = description_.filters;
  store_ = &store;
  filters_.emplace(shape, *weights_, description_.transposed, machine.cpu.isa);
  bias_ = description_.pack_bias(machine, store);

  float* scales = store.allocate(machine.padded(shape.outputs));
  for (Index c = 0; c < shape.outputs; ++c)
    scales[c] = input_.scale * weights_->scale(c) * description_.weight_scale;
  scales_ = scales;

  auto* padding = store.allocate<std::uint8_t>(shape.inputs + overrun_bytes);
  std::fill_n(padding, shape.inputs, input_.zero);
  padding_ = padding;

  if (shape.is_depthwise() && shape.taps <= most_depthwise_taps) {
    const std::vector<float> weights = filters_->centred();
    shape.weights = weights.data();
    depthwise_weights_ = pack_depthwise(shape, machine, store);
    if (filters_->direct_packing() == Packing::i8) depthwise_taps_ = filters_->pack_taps(store);
  }
}

std::optional<Window> QuantizedConvolution::prepadding(const Dims& /*input*/) const {
  // im2col adds the padding, so this asks only for dense pixels.
  return description_.wants_dense_pixels() ? std::optional(Window{}) : std::nullopt;
}

Job QuantizedConvolution::schedule(const Operands& operands, const Machine& machine,
                                   int threads) const {
  Int8View input = operands.int8_inputs[0];
  input.quantization = input_;
  const Requantization output{scales_,
                              bias_,
                              operands.activation,
                              operands.int8_output,
                              operands.output,
                              operands.int8_residual,
                              operands.addend};
  Job job =
      choose_algorithm({nullptr, input, description_.rule.window_for(input.dims), output, padding_},
                       machine, threads);
  job.flops = description_.flops(output.dims());
  if (job.bytes == 0) job.bytes = 1.0 * description_.filters.filter_size() * output.dims().c;
  if (depthwise_weights_ == nullptr) job.arithmetic = "int8";
  return job;
}

Job QuantizedConvolution::choose_algorithm(IntegerConvolution convolution, const Machine& machine,
                                           int threads) const {
  if (depthwise_taps_ != nullptr &&
      suits_dot_depthwise(machine.cpu.isa, convolution.window, convolution.output)) {
    const DotDepthwise depthwise{convolution.input, convolution.output, convolution.window,
                                 depthwise_taps_};
    return schedule_depthwise("int8 depthwise", depthwise, convolution.output.dims(), machine,
                              threads);
  }
  if (depthwise_weights_ != nullptr) {
    const Int8Depthwise depthwise{convolution.input, convolution.output, convolution.window,
                                  depthwise_weights_};
    return schedule_depthwise("int8 depthwise", depthwise, convolution.output.dims(), machine,
                              threads);
  }
  const Index tile_size =
      choose_winograd_tile(*filters_, convolution.window, convolution.output.dims(), machine);
  const std::lock_guard lock(packed_mutex_);
  PackedIntegers& packed = packed_[tile_size];
  if (packed.panels.empty()) packed = filters_->pack(tile_size, input_.zero, machine, *store_);
  convolution.weights = &packed;
  return tile_size == 0 ? schedule_direct(convolution, machine, threads)
                        : schedule_winograd(convolution, tile_size, machine, threads);
}

}  // namespace ferry::cpu
