#include "cpu/layers/int8/convolution.h"

#include "cpu/kernels/int8/depthwise.h"
#include "cpu/layers/depthwise.h"
#include "cpu/layers/int8/algorithms.h"
#include "cpu/layers/winograd_blocks.h"

namespace ferry::cpu {
namespace {

template <typename Depthwise>
Job schedule_in_bands(const Depthwise& depthwise, const Machine& machine, int threads) {
  const Dims dims = depthwise.output.dims();
  Job job = schedule_depthwise("int8 depthwise", depthwise, dims, machine, threads);
  job.band = {depthwise.window.y, [=, isa = machine.cpu.isa](const View& input, const View& output,
                                                             Range pixels, std::byte* /*scratch*/) {
                Depthwise band = depthwise;
                band.input = moved_to(band.input, input);
                band.output = moved_to(band.output, output);
                convolve(isa, band, {pixels.begin / dims.w, pixels.end / dims.w}, {0, dims.c});
              }};
  return job;
}

}  // namespace

bool QuantizedConvolution::takes(const ConvolutionDescription& description,
                                 const QuantizedConstant& weights) {
  return is_8_bit(weights.integers().type()) &&
         weights.is_sliced_by(description.transposed ? 1 : 0) &&
         description.filters.filter_size() <= longest_sum;
}

void QuantizedConvolution::prepare(const Machine& machine, WeightStore& store) {
  SourceFilters shape = description_.filters;
  store_ = &store;
  filters_.emplace(shape, weights_, description_.transposed, machine.cpu.isa);
  bias_ = description_.pack_bias(machine, store);

  float* scales = store.allocate(machine.padded(shape.outputs));
  for (Index c = 0; c < shape.outputs; ++c)
    scales[c] = input_.scale * weights_.scale(c) * description_.weight_scale;
  scales_ = scales;

  auto* padding = store.allocate<std::uint8_t>(shape.inputs + overrun_bytes);
  std::fill_n(padding, shape.inputs, input_.zero);
  padding_ = padding;

  if (shape.is_depthwise() && shape.taps <= most_depthwise_taps) {
    const std::vector<float> weights = filters_->centred();
    shape.weights = weights.data();
    depthwise_weights_ = pack_depthwise(shape, machine, store);
    if (filters_->fits_int8()) depthwise_taps_ = filters_->pack_taps(store);
  } else if (!has_integer_winograd(description_.rule.stated())) {
    packed_[0] = filters_->pack(0, input_.zero, machine, store);
    filters_->release_weights();
  }
}

std::optional<Window> QuantizedConvolution::prepadding(const Dims& /*input*/) const {
  // im2col adds the padding, so this asks only for dense pixels.
  return description_.wants_dense_pixels() ? std::optional(Window{}) : std::nullopt;
}

Requantization QuantizedConvolution::epilogue_of(const Operands& operands) const {
  return {.scales = scales_,
          .bias = bias_,
          .activation = operands.activation,
          .bytes = operands.int8_output,
          .floats = operands.output,
          .residual = operands.int8_residual,
          .addend = operands.addend,
          .float_residual = operands.residual,
          .factors = operands.factors};
}

Job QuantizedConvolution::schedule(const Operands& operands, const Machine& machine,
                                   int threads) const {
  Int8View input = operands.int8_inputs[0];
  input.quantization = input_;
  const Requantization output = epilogue_of(operands);
  Job job = choose_algorithm(
      {nullptr, input, description_.rule.window_for(input.dims), output, padding_, operands.live},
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
    return schedule_in_bands(
        DotDepthwise{convolution.input, convolution.output, convolution.window, depthwise_taps_},
        machine, threads);
  }
  if (depthwise_weights_ != nullptr) {
    return schedule_in_bands(Int8Depthwise{convolution.input, convolution.output,
                                           convolution.window, depthwise_weights_},
                             machine, threads);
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
