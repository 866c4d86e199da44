#include "cpu/layers/int8/convert.h"

#include <cmath>

#include "cpu/kernels/dense.h"
#include "cpu/kernels/int8/convert.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// Declines unless it is per tensor, with a constant scale and zero point.
OrDeclined<Quantization> read_quantization(const Node& node, const Lowering& lowering,
                                           const Value& bytes) {
  if (!is_8_bit(bytes.type())) return Declined{"its integers are not of 8 bits"};
  const std::span<const float> scale = lowering.floats(node.input(1));
  if (scale.size() != 1 || node.get_int("block_size", 0) != 0) {
    return Declined{"it has other than one constant scale"};
  }
  if (scale[0] <= 0 || !std::isnormal(scale[0]) || !std::isnormal(1 / scale[0])) {
    return Declined{"its scale is not a positive, normal number"};
  }
  if (node.get_int("precision", 0) != 0) return Declined{"it has a precision"};
  Quantization quantization{scale[0], bytes.type() == ElementType::int8 ? 128 : 0};
  if (!node.input(2)) return quantization;
  const Tensor* zero = node.constant_input(2);
  if (!zero || zero->type() != bytes.type() || zero->size() != 1) {
    return Declined{"it has other than one constant zero point"};
  }
  quantization.zero += integer_at(*zero, 0);
  return quantization;
}

template <typename Kernel>
Job convert(const char* name, const Dims& dims, int threads, const Kernel& kernel) {
  return job_over_pixels(name, 1.0 * dims.pixels() * dims.c, dims, threads, kernel);
}

/// Quantizes input * factors * gate. Either may be absent, and the gate has one pixel for each
/// image.
struct ScaledQuantize {
  Isa isa;
  const float* factors;
  View gate;

  void run(const View& input, const Int8View& output, Range pixels, float* scratch) const {
    constexpr Index most_at_once = 32;  // The kernel goes down a few channels at a time.
    const Index channels = output.dims.c;
    const Index padded = round_up(channels, cache_line_floats);
    const Index area = output.dims.h * output.dims.w;
    std::fill_n(scratch, 2 * padded, 0.0F);
    Requantization epilogue{.scales = factors, .bias = scratch, .bytes = output};
    for (Index first = pixels.begin, end = first; first < pixels.end; first = end) {
      end = std::min({first + most_at_once, round_up(first + 1, area), pixels.end});
      if (gate.data != nullptr && (first == pixels.begin || first % area == 0)) {
        epilogue.scales = gate.pixel(first / area);
        if (factors != nullptr) {
          zip_floats(isa, ZipKernel::multiply, epilogue.scales, 1, factors, 1, scratch + padded,
                     channels);
          epilogue.scales = scratch + padded;
        }
      }
      requantize(isa, Sums<float>{input.pixel(first), input.stride, {first, end}, {0, channels}},
                 epilogue);
    }
  }
};

OrDeclined<Lowered> lower_quantize(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.any_rank(node.input(0));
  const auto quantization = read_quantization(node, lowering, *node.output());
  if (!rank) return lowering.unsuitable(node.input(0));
  if (!quantization) return quantization.declined();
  return Lowered{std::make_shared<Quantize>(*quantization),
                 {node.input(0)},
                 *rank,
                 *rank,
                 lowering.layout(node.input(0))};
}

OrDeclined<Lowered> lower_dequantize(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.int8_rank(node.input(0));
  const auto quantization = read_quantization(node, lowering, *node.input(0));
  if (!quantization) return quantization.declined();
  if (!rank) return Declined{"its input's rank is not known, or not from 1 to 8"};
  if (node.output()->type() != ElementType::float32) {
    return Declined{"its result is not float32"};
  }
  return Lowered{std::make_shared<Dequantize>(*quantization),
                 {node.input(0)},
                 *rank,
                 *rank,
                 lowering.layout(node.input(0))};
}

}  // namespace

float Quantize::map_element(float real, float /*last*/) const {
  const float byte = std::nearbyint(real / quantization().scale) + quantization().zero;
  return byte > 0 ? std::min(byte, 255.0F) : 0;
}

float Dequantize::map_element(float byte, float /*last*/) const {
  return (byte - static_cast<float>(quantization().zero)) * quantization().scale;
}

Job Quantize::schedule(const Operands& operands, const Machine& machine, int threads) const {
  Int8View output = operands.int8_output;
  output.quantization = quantization();
  const ScaledQuantize scaled{machine.cpu.isa, operands.factors,
                              operands.inputs.size() > 1 ? operands.inputs[1] : View{}};
  const auto run = [=](const View& input, const Int8View& bytes, Range pixels, std::byte* scratch) {
    if (scaled.factors == nullptr && scaled.gate.data == nullptr)
      return quantize(scaled.isa, input, bytes, pixels);
    scaled.run(input, bytes, pixels, reinterpret_cast<float*>(scratch));
  };
  const Split parts = split_pixels(output.dims, threads);
  return {.kernel = "quantize",
          .flops = 1.0 * output.dims.pixels() * output.dims.c,
          .tasks = parts.size(),
          .scratch_bytes = 2 * round_up(output.dims.c, cache_line_floats) * Index{sizeof(float)},
          .run = [=, input = operands.inputs[0]](
                     Index task, std::byte* scratch) { run(input, output, parts[task], scratch); },
          .band = {{}, [=](const View& input, const View& band, Range pixels, std::byte* scratch) {
                     run(input, moved_to(output, band), pixels, scratch);
                   }}};
}

Job Dequantize::schedule(const Operands& operands, const Machine& machine, int threads) const {
  Int8View input = operands.int8_inputs[0];
  input.quantization = quantization();
  return convert("dequantize", input.dims, threads,
                 [=, isa = machine.cpu.isa, output = operands.output](Range pixels) {
                   dequantize(isa, input, output, pixels);
                 });
}

Job Lookup::schedule(const Operands& operands, const Machine& machine, int threads) const {
  const Int8View input = operands.int8_inputs[0];
  const Int8View output = operands.int8_output;
  return convert("int8 lookup", output.dims, threads,
                 [=, this, isa = machine.cpu.isa](Range pixels) {
                   look_up(isa, table_, input, output, pixels);
                 });
}

Operators quantization_operators() {
  return {{"DequantizeLinear", lower_dequantize, Need::as_its_result},
          {"QuantizeLinear", lower_quantize, Need::as_its_result}};
}

}  // namespace ferry::cpu
