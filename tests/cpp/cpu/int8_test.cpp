// Every instruction set and every algorithm must give the scalar loop's bytes, to the bit.
#include "cpu/kernels/elementwise.h"
#include "cpu/kernels/int8/depthwise.h"
#include "cpu/kernels/int8/table.h"
#include "cpu/kernels/pool.h"
#include "cpu/kernels/transpose.h"
#include "cpu/layers/depthwise.h"
#include "cpu/layers/int8/algorithms.h"
#include "emulator.h"
#include "harness.h"
#include "ir/builder.h"

namespace ferry::cpu {
namespace {

/// It has exactly the room that the kernels may use, and noise in its spare lanes.
struct ByteTensor {
  std::vector<std::uint8_t> data;
  Int8View view;

  int at(Index n, Index y, Index x, Index c) const {
    const Dims& dims = view.dims;
    return view.at(n % dims.n, y % dims.h, x % dims.w)[c % dims.c];
  }
  int centred(auto... position) const { return at(position...) - view.quantization.zero; }
  float real(auto... position) const { return centred(position...) * view.quantization.scale; }
};

int to_byte(float steps, const Quantization& quantization, const Activation& clamp = {}) {
  steps = std::clamp(steps, clamp.low / quantization.scale, clamp.high / quantization.scale);
  return std::clamp<float>(std::nearbyint(steps) + quantization.zero, 0, 255);
}

/// A fused layer multiplies by the scale's inverse.
int round_to(float real, const Quantization& quantization, const Activation& clamp = {}) {
  return to_byte(real * (1 / quantization.scale), quantization, clamp);
}

/// Calls `visit(tap, row, column)` for each tap that is inside the image.
void for_each_tap(const Window& window, const Dims& dims, Index y, Index x, const auto& visit) {
  for (Index tap = 0; tap < window.taps(); ++tap) {
    const Index row =
        y * window.y.stride - window.y.pad_begin + tap / window.x.kernel * window.y.dilation;
    const Index column =
        x * window.x.stride - window.x.pad_begin + tap % window.x.kernel * window.x.dilation;
    if (row >= 0 && row < dims.h && column >= 0 && column < dims.w) visit(tap, row, column);
  }
}

class Int8 : public KernelTest {
 protected:
  enum class Algorithm { direct, winograd_2 = 2, winograd_4 = 4, depthwise, dot_depthwise };

  /// Weights as a model holds them.
  struct Filters {
    SourceFilters shape;
    ElementType type = ElementType::int8;
    std::vector<std::uint8_t> bytes;
    std::vector<std::uint8_t> zeros;

    int centred(Index output, Index i) const {
      const int offset = type == ElementType::int8 ? 128 : 0;
      return (bytes[output * shape.filter_size() + i] ^ offset) - (zeros[output] ^ offset);
    }

    IntegerFilters load(Isa isa) const {
      const std::vector<float> scales(shape.outputs, 1);
      const std::vector<std::int64_t> each{shape.outputs};
      using ir::Builder;
      ir::Module module;
      const auto constant = [&](const Tensor& tensor) {
        return &Builder::add_constant(module.graph(), "", tensor);
      };
      ir::Value& floats = Builder::append(
          module.graph(), {"DequantizeLinear"},
          {constant(Tensor::view(type, {shape.outputs, shape.filter_size()}, bytes.data())),
           constant(Tensor::view(scales.data(), each)),
           constant(Tensor::view(type, each, zeros.data()))},
          {{"axis", std::int64_t{0}}});
      Builder::set_facts(floats, {ElementType::float32});
      return {shape, *QuantizedConstant::read(*floats.producer()), false, isa};
    }
  };

  std::vector<std::uint8_t> random_bytes(Index count) {
    std::vector<std::uint8_t> bytes(count);
    for (std::uint8_t& byte : bytes) byte = random();
    return bytes;
  }

  Quantization random_quantization() {
    return {0.001F * pick(10, 30), static_cast<int>(pick(0, 2) == 0 ? 0 : pick(0, 255))};
  }

  ByteTensor random_byte_tensor(const Dims& dims, bool dense = false) {
    const Index stride = dense ? dims.c : machine.padded(dims.c) + pick(0, 1) * machine.tile.lanes;
    ByteTensor tensor{random_bytes(dims.pixels() * stride + overrun_bytes)};
    tensor.view = {{tensor.data.data(), dims, stride}, random_quantization()};
    return tensor;
  }

  /// Two in three are symmetric int8, and the rest uint8 with zero points.
  Filters random_filters(const SourceFilters& shape, bool symmetric) {
    Filters filters{shape, symmetric || pick(0, 2) > 0 ? ElementType::int8 : ElementType::uint8,
                    random_bytes(shape.outputs * shape.filter_size()),
                    std::vector<std::uint8_t>(shape.outputs)};
    if (filters.type == ElementType::uint8)
      std::ranges::generate(filters.zeros, [&] { return pick(30, 225); });
    return filters;
  }

  Axis random_axis(Index largest_kernel) {
    return {pick(1, largest_kernel), pick(1, 3), pick(0, 3) == 0 ? 2 : 1, pick(0, 3), pick(0, 3)};
  }

  void run(Algorithm algorithm, const Filters& source, IntegerConvolution convolution) {
    const IntegerFilters filters = source.load(isa);
    const int zero = convolution.input.quantization.zero;
    const std::vector<std::uint8_t> padding(source.shape.inputs + overrun_bytes, zero);
    convolution.padding = padding.data();
    PackedIntegers packed;
    convolution.weights = &packed;
    Job job;
    if (algorithm == Algorithm::depthwise) {
      const std::vector<float> weights = filters.centred();
      SourceFilters shape = source.shape;
      shape.weights = weights.data();
      const Int8Depthwise depthwise{convolution.input, convolution.output, convolution.window,
                                    pack_depthwise(shape, machine, store)};
      job = schedule_depthwise("", depthwise, convolution.output.dims(), machine, pick(1, 4));
    } else if (algorithm == Algorithm::dot_depthwise) {
      ASSERT_TRUE(suits_dot_depthwise(isa, convolution.window, convolution.output));
      const DotDepthwise depthwise{convolution.input, convolution.output, convolution.window,
                                   filters.pack_taps(store)};
      job = schedule_depthwise("", depthwise, convolution.output.dims(), machine, pick(1, 4));
    } else {
      const auto tile_size = static_cast<Index>(algorithm);
      ASSERT_TRUE(tile_size == 0 || filters.suits_winograd(tile_size));
      packed = filters.pack(tile_size, zero, machine, store);
      job = tile_size == 0 ? schedule_direct(convolution, machine, pick(1, 4))
                           : schedule_winograd(convolution, tile_size, machine, pick(1, 4));
    }
    std::vector<std::byte> scratch(job.scratch_bytes, std::byte{0xa5});
    run_backwards(job, scratch.data());
  }

  static std::int64_t scalar_sum(const Filters& filters, const Window& window,
                                 const ByteTensor& input, Index n, Index y, Index x, Index c) {
    const SourceFilters& shape = filters.shape;
    const Index depth = shape.inputs / shape.groups;
    const Index first = c / (shape.outputs / shape.groups) * depth;
    std::int64_t sum = 0;
    for_each_tap(window, input.view.dims, y, x, [&](Index tap, Index row, Index column) {
      const std::uint8_t* pixel = input.view.at(n, row, column) + first;
      for (Index k = 0; k < depth; ++k) {
        sum += (pixel[k] - input.view.quantization.zero) * filters.centred(c, k * shape.taps + tap);
      }
    });
    return sum;
  }

  /// Gives the sums themselves, as floats.
  testing::AssertionResult sums_match(Algorithm algorithm, const Filters& filters,
                                      const Window& window, const ByteTensor& input,
                                      const Dims& dims) {
    const std::vector<float> ones(machine.padded(dims.c), 1);
    const std::vector<float> zeros(ones.size());
    const TestTensor output = empty_tensor(dims);
    run(algorithm, filters,
        {nullptr,
         input.view,
         window,
         {.scales = ones.data(), .bias = zeros.data(), .floats = output.view()}});
    return matches(output, 0, [&](auto... at) {
      return static_cast<float>(scalar_sum(filters, window, input, at...));
    });
  }

  testing::AssertionResult check(Algorithm algorithm, const Window& window, Index inputs,
                                 Index outputs, Index groups) {
    const auto sizes = random_sizes(window, inputs, outputs, 1, 5, 17);
    const bool by_dots = algorithm == Algorithm::dot_depthwise;
    const Filters filters =
        random_filters({nullptr, outputs, inputs, groups, window.taps()}, by_dots);
    const ByteTensor input =
        random_byte_tensor(sizes.first, algorithm == Algorithm::direct && pick(0, 1) == 0);
    const Index ending = by_dots ? 1 : pick(0, 3);
    if (ending == 0) return sums_match(algorithm, filters, window, input, sizes.second);

    const auto scales =
        random_floats(machine.padded(outputs), 2e-4F / std::sqrt(filters.shape.filter_size()));
    const auto bias = random_floats(machine.padded(outputs));
    const ByteTensor output = random_byte_tensor(sizes.second);
    const ByteTensor residual = random_byte_tensor(sizes.second);
    Requantization finish{scales.data(), bias.data(), all_activations()[pick(0, 2)], output.view};
    if (ending >= 2) finish.residual = residual.view;
    if (ending == 3) finish.addend = random_quantization();
    run(algorithm, filters, {nullptr, input.view, window, finish});

    return bytes_match(output, [&](Index n, Index y, Index x, Index c) {
      const float inverse = 1 / output.view.quantization.scale;
      const float first = ending == 3 ? 1 / finish.addend->scale : inverse;
      const auto sum = static_cast<float>(scalar_sum(filters, window, input, n, y, x, c));
      float steps = sum * (scales[c] * first) + bias[c] * first;
      if (ending == 3) {
        steps = (to_byte(steps, *finish.addend) - finish.addend->zero) *
                (finish.addend->scale * inverse);
      }
      if (ending >= 2)
        steps += residual.centred(n, y, x, c) * (residual.view.quantization.scale * inverse);
      return to_byte(steps, output.view.quantization, finish.activation);
    });
  }

  static testing::AssertionResult bytes_match(const ByteTensor& actual, const auto& expected) {
    const TestTensor floats(actual.view.dims, actual.view.dims.c);
    for_each_element(actual.view.dims, [&](auto... at) { floats.at(at...) = actual.at(at...); });
    return matches(floats, 0, expected);
  }

  WeightStore store;
};
INSTANTIATE_TEST_SUITE_P(Each, Int8, testing::ValuesIn(isas_with_emulated_vnni()), name_of);

TEST_P(Int8, DirectWithAnyWindowAndGroups) {
  for (int trial = 0; trial < 40; ++trial) {
    const Index groups = trial % 3 == 0 ? pick(2, 4) : 1;
    const Index group_outputs = trial % 6 == 0 ? 16 : pick(1, 72 / groups);
    ASSERT_TRUE(check(Algorithm::direct, {random_axis(3), random_axis(3)}, groups * pick(1, 14),
                      groups * group_outputs, groups))
        << "trial " << trial;
  }
}

TEST_P(Int8, WinogradWithEitherTileAndAnyPadding) {
  for (int trial = 0; trial < 16; ++trial) {
    const Window window{{3, 1, 1, pick(0, 2), pick(0, 2)}, {3, 1, 1, pick(0, 2), pick(0, 2)}};
    const Algorithm algorithm = trial % 2 == 0 ? Algorithm::winograd_2 : Algorithm::winograd_4;
    ASSERT_TRUE(check(algorithm, window, pick(1, 36), pick(1, 70), 1)) << "trial " << trial;
  }
}

TEST_P(Int8, DepthwiseWithAnyWindow) {
  for (int trial = 0; trial < 60; ++trial) {
    const Index channels = pick(2, 140);
    ASSERT_TRUE(
        check(Algorithm::depthwise, {random_axis(5), random_axis(7)}, channels, channels, channels))
        << "trial " << trial;
  }
}

TEST_P(Int8, DepthwiseByDotProducts) {
  const ByteTensor pixel = random_byte_tensor({});
  const Requantization to_bytes{.bytes = pixel.view};
  ASSERT_EQ(suits_dot_depthwise(isa, {{3}, {3}}, to_bytes), has_dot_product(isa));
  for (int trial = 0; trial < 16 && has_dot_product(isa); ++trial) {
    const Index size = trial % 2 == 0 ? 3 : 5;
    Window window{random_axis(size), {size, 1 + trial / 2 % 2, 1, pick(0, 3), pick(0, 3)}};
    window.y.kernel = size;
    const Index channels = trial < 8 ? pick(2, 40) : pick(41, 140);
    ASSERT_TRUE(check(Algorithm::dot_depthwise, window, channels, channels, channels))
        << "trial " << trial;
  }
}

TEST_P(Int8, SumsFarPastABytesRangeSaturate) {
  const std::vector<float> scales(4 * machine.tile.lanes, 1e20F);
  const std::vector<float> bias(scales.size());
  std::vector<std::int32_t> sums(scales.size());
  for (Index c = 0; c < std::ssize(sums); ++c) sums[c] = c % 3 - 1;
  const ByteTensor output = random_byte_tensor({.c = std::ssize(sums)});
  requantize(isa, Sums<std::int32_t>{sums.data(), 0, {0, 1}, {0, std::ssize(sums)}},
             {scales.data(), bias.data(), {}, output.view});
  EXPECT_TRUE(bytes_match(output, [&](Index, Index, Index, Index c) {
    return std::array{0, output.view.quantization.zero, 255}[c % 3];
  }));
}

TEST_P(Int8, TheLargestSumsNeitherSaturateNorWrap) {
  const Window window{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}};
  // With 114 channels of -128, a sum is just within what Winograd's larger tile can recover.
  for (const Index channels : {114, 115, 600}) {
    ByteTensor input = random_byte_tensor({1, 4, 4, channels});
    std::ranges::fill(input.data, 255);
    input.view.quantization.zero = 0;
    Filters filters{{nullptr, 2, channels, 1, 9},
                    ElementType::int8,
                    std::vector<std::uint8_t>(channels * 9, 127),
                    {0, 0}};
    filters.bytes.resize(2 * channels * 9, 0x80);
    ASSERT_EQ(filters.load(isa).suits_winograd(4), channels == 114);
    for (const Algorithm algorithm :
         {Algorithm::direct, channels == 114 ? Algorithm::winograd_4 : Algorithm::winograd_2}) {
      EXPECT_TRUE(sums_match(algorithm, filters, window, input, {1, 4, 4, 2})) << channels;
    }
  }
}

TEST_P(Int8, TheFewPairsOfWeightsThatCouldSaturateAreSummedApart) {
  for (int trial = 0; trial < 12; ++trial) {
    const Window window = trial % 2 == 0 ? Window{} : Window{random_axis(2), random_axis(2)};
    const Index inputs = pick(40, 70);
    const Index outputs = pick(20, 70);
    Filters filters{{nullptr, outputs, inputs, 1, window.taps()},
                    ElementType::int8,
                    std::vector<std::uint8_t>(outputs * inputs * window.taps()),
                    std::vector<std::uint8_t>(outputs)};
    std::ranges::generate(filters.bytes, [&] { return pick(-64, 64); });
    // Whole runs of neighbours, at the limits and just past them.
    for (const int weight : {127, -128, 65, -65}) {
      const Index filter = pick(0, outputs - 1) * inputs * window.taps();
      for (Index i = 0; i < 3; ++i) filters.bytes[filter + (trial + i) * window.taps()] = weight;
    }
    const bool in_pairs = isa.has(Feature::avx2) && !has_dot_product(isa);
    ASSERT_EQ(filters.load(isa).direct_packing() == Packing::i8_pairs, in_pairs)
        << "trial " << trial;

    const auto sizes = random_sizes(window, inputs, outputs, 1, 2, 7);
    ByteTensor input = random_byte_tensor(sizes.first);
    if (trial % 3 > 0) std::ranges::fill(input.data, 255);
    ASSERT_TRUE(sums_match(Algorithm::direct, filters, window, input, sizes.second))
        << "trial " << trial;
  }
}

TEST_P(Int8, LooksUpEveryByte) {
  Int8Table table;
  std::ranges::copy(random_bytes(table.size()), table.begin());
  for (int trial = 0; trial < 30; ++trial) {
    const Dims dims{2, 3, pick(1, 5), pick(1, 100)};
    const ByteTensor input = random_byte_tensor(dims);
    const ByteTensor output = random_byte_tensor(dims);
    in_two_parts(dims, [&](Range pixels) { look_up(isa, table, input.view, output.view, pixels); });
    ASSERT_TRUE(bytes_match(output, [&](auto... at) { return table[input.at(at...)]; }))
        << "trial " << trial;
  }
}

TEST_P(Int8, WinogradIsNotChosenWhereItCouldBeWrong) {
  const Window window{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}};
  Filters filters{{nullptr, 64, 64, 1, 9},
                  ElementType::uint8,
                  std::vector<std::uint8_t>(64 * 64 * 9, 1),
                  std::vector<std::uint8_t>(64)};
  EXPECT_TRUE(filters.load(isa).suits_winograd(4));
  filters.bytes[5] = 255;  // Its transform could need 17 bits.
  EXPECT_EQ(choose_winograd_tile(filters.load(isa), window, {1, 56, 56, 64}, machine), 2);
}

TEST_P(Int8, QuantizesAsOnnxDoes) {
  const TestTensor input = random_tensor({2, 3, 5, 37}, 4);
  ByteTensor bytes = random_byte_tensor(input.view().dims);
  const Quantization quantization = bytes.view.quantization = {0.03125F, 101};
  const std::array special{0.015625F, 0.046875F, -0.015625F, 1e30F, -1e30F, INFINITY, -INFINITY};
  std::ranges::copy(special, input.view().data);
  in_two_parts(bytes.view.dims,
               [&](Range pixels) { quantize(isa, input.view(), bytes.view, pixels); });
  EXPECT_TRUE(bytes_match(bytes, [&](auto... at) {
    return to_byte(input.at(at...) / quantization.scale, quantization);
  }));

  const TestTensor output = empty_tensor(bytes.view.dims);
  in_two_parts(bytes.view.dims,
               [&](Range pixels) { dequantize(isa, bytes.view, output.view(), pixels); });
  EXPECT_TRUE(matches(output, 0, [&](auto... at) { return bytes.real(at...); }));

  input.at(0, 0, 0, 0) = NAN;
  quantize(isa, input.view(), bytes.view, {0, 1});
  EXPECT_EQ(bytes.at(0, 0, 0, 0), 0);
}

TEST_P(Int8, AddsAndMultipliesWithBroadcasting) {
  for (int trial = 0; trial < 40; ++trial) {
    const Dims dims{pick(1, 2), pick(1, 4), pick(1, 4), pick(1, 70)};
    const auto maybe = [&](Index size) { return pick(0, 2) == 0 ? 1 : size; };
    const ByteTensor a = random_byte_tensor(dims);
    const ByteTensor b =
        random_byte_tensor({maybe(dims.n), maybe(dims.h), maybe(dims.w), maybe(dims.c)});
    const ByteTensor output = random_byte_tensor(dims);
    const Activation clamp = all_activations()[pick(0, 2)];
    const bool adds = trial % 2 == 0;
    in_two_parts(dims, [&](Range pixels) {
      binary_op(isa, adds ? Arithmetic::add : Arithmetic::multiply, a.view, b.view, output.view,
                clamp, pixels);
    });
    ASSERT_TRUE(bytes_match(output,
                            [&](auto... at) {
                              const float real = adds ? a.real(at...) + b.real(at...)
                                                      : a.real(at...) * b.real(at...);
                              return round_to(real, output.view.quantization, clamp);
                            }))
        << "trial " << trial;
  }
}

TEST_P(Int8, Pools) {
  for (int trial = 0; trial < 45; ++trial) {
    const auto pooling = static_cast<Pooling>(trial % 3);
    const Window window{{pick(2, 4), pick(1, 3), 1, pick(0, 1), pick(0, 1)},
                        {pick(2, 4), pick(1, 3), 1, pick(0, 1), pick(0, 1)}};
    const Index channels = pick(1, 150);
    const auto sizes = random_sizes(window, channels, channels, 2, 4, 4);
    const ByteTensor input = random_byte_tensor(sizes.first);
    const ByteTensor output = random_byte_tensor(sizes.second);
    in_two_parts(sizes.second, [&](Range pixels) {
      pool(isa, pooling, window, input.view, output.view, pixels);
    });
    ASSERT_TRUE(bytes_match(
        output,
        [&](Index n, Index y, Index x, Index c) {
          int largest = 0;
          int sum = 0;
          int count = 0;
          for_each_tap(window, sizes.first, y, x, [&](Index /*tap*/, Index row, Index column) {
            largest = std::max(largest, input.at(n, row, column, c));
            sum += input.centred(n, row, column, c);
            ++count;
          });
          if (pooling == Pooling::max) return largest;
          const float divisor = pooling == Pooling::average ? count : window.taps();
          return round_to(sum * input.view.quantization.scale / divisor, output.view.quantization);
        }))
        << "trial " << trial;
  }
}

TEST_P(Int8, TransposesAndChangesSign) {
  for (int trial = 0; trial < 200; ++trial) {
    const Index rows = trial % 4 == 0 ? pick(1, 3) : pick(1, 40);
    const Index columns = trial % 5 == 0 ? 1 : pick(1, 70);
    const Index from_stride = columns + pick(0, 1);
    const Index to_stride = rows + pick(0, 1);
    const std::uint8_t offset = 128 * pick(0, 1);
    const auto from = random_bytes(rows * from_stride);
    auto actual = random_bytes(columns * to_stride);
    auto expected = actual;
    for (Index i = 0; i < rows * columns; ++i) {
      expected[i % columns * to_stride + i / columns] =
          from[i / columns * from_stride + i % columns] + offset;
    }
    transpose(isa, rows, columns, from.data(), from_stride, actual.data(), to_stride, offset);
    ASSERT_EQ(actual, expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace ferry::cpu
