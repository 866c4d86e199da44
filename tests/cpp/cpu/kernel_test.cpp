#include <numeric>

#include "cpu/kernels/elementwise.h"
#include "cpu/kernels/normalize.h"
#include "cpu/kernels/pool.h"
#include "cpu/kernels/resample.h"
#include "cpu/kernels/transpose.h"
#include "harness.h"
#include "os/cpu_info.h"

namespace ferry::cpu {
namespace {

class Kernels : public KernelTest {};
INSTANTIATE_TEST_SUITE_P(Each, Kernels, testing::ValuesIn(supported_isas()), name_of);

// Highway falls back to scalar code, of one lane, without a word.
TEST_P(Kernels, AreVectorCode) { EXPECT_GE(machine.tile.lanes, 4); }

TEST_P(Kernels, GemmOfEveryTileShapeAndDepth) {
  for (Index trial = 0; trial < 200; ++trial) {
    const Index rows = trial < 180 ? trial % 15 + 1 : pick(37, 50);
    const Index vectors = pick(1, machine.tile.vectors);
    const Index width = vectors * machine.tile.lanes;
    const Index taps = pick(1, 3);
    const Index depth = trial % 5 == 0 ? pick(100, 700) : pick(1, 40);
    const Index offset = pick(0, 3);
    const TestTensor a = random_tensor({taps, 1, rows, offset + depth});
    const std::vector<float> b = random_floats(taps * depth * width, 1 / std::sqrt(depth));
    const std::vector<float> bias = random_floats(width);
    const TestTensor c = empty_tensor({1, 1, rows, width});
    const Activation activation = random_activation();
    std::vector<const float*> pieces(taps * rows);
    for (Index i = 0; i < taps * rows; ++i) pieces[i] = a.view().pixel(i);

    machine.f32->gemm({.rows = rows,
                       .vectors = vectors,
                       .taps = taps,
                       .depth = depth,
                       .a = pieces.data(),
                       .a_offset = offset,
                       .b = b.data(),
                       .c = c.view().data,
                       .c_stride = c.view().stride,
                       .bias = bias.data(),
                       .activation = activation,
                       .kc = trial % 2 == 0 ? 64 : 512});
    ASSERT_TRUE(matches(c, 3e-6,
                        [&](Index, Index, Index row, Index column) {
                          double sum = bias[column];
                          for (Index k = 0; k < taps * depth; ++k) {
                            sum += 1.0 * a.at(k / depth, 0, row, offset + k % depth) *
                                   b[k * width + column];
                          }
                          return scalar_activation(activation, sum);
                        }))
        << "trial " << trial;
  }
}

TEST_P(Kernels, ActivationsOverTheirWholeRange) {
  for (const Activation& activation : all_activations()) {
    for (const float scale : {1e-3F, 1.0F, 10.0F, 200.0F, 1e30F}) {
      const Dims dims{2, 3, 5, pick(1, 70)};
      const TestTensor input = random_tensor(dims, scale);
      const TestTensor output = empty_tensor(dims);
      in_two_parts(dims, [&](Range pixels) {
        activate(isa, input.view(), output.view(), activation, pixels);
      });
      ASSERT_TRUE(matches(
          output, 3e-7,
          [&](auto... position) { return scalar_activation(activation, input.at(position...)); }))
          << "curve " << static_cast<int>(activation.curve) << " at scale " << scale;
    }
  }
}

TEST_P(Kernels, ActivationsDoNotHideANan) {
  for (const Activation& activation : all_activations()) {
    const TestTensor tensor = empty_tensor({});
    activate(isa, tensor.view(), tensor.view(), activation, {0, 1});
    EXPECT_TRUE(std::isnan(tensor.at(0, 0, 0, 0))) << static_cast<int>(activation.curve);
  }
}

TEST_P(Kernels, ArithmeticWithEveryBroadcast) {
  for (int trial = 0; trial < 256; ++trial) {
    const Dims dims{2, 3, 4, pick(2, 40)};
    const auto shrunk = [&](int axes) {
      return Dims{(axes & 1) != 0 ? 1 : dims.n, (axes & 2) != 0 ? 1 : dims.h,
                  (axes & 4) != 0 ? 1 : dims.w, (axes & 8) != 0 ? 1 : dims.c};
    };
    const TestTensor a = random_tensor(shrunk(trial % 16));
    const TestTensor b = random_tensor(shrunk(trial / 16));
    const TestTensor output = empty_tensor(dims);
    const auto kind = static_cast<int>(pick(0, 4));
    const Activation activation = random_activation();
    in_two_parts(dims, [&](Range pixels) {
      binary_op(isa, static_cast<Arithmetic>(kind), a.view(), b.view(), output.view(), activation,
                pixels);
    });
    ASSERT_TRUE(matches(output, 5e-7,
                        [&](auto... position) {
                          const double x = a.at(position...);
                          const double y = b.at(position...);
                          const double results[] = {x + y, x - y, x * y, x / y, x < 0 ? x * y : x};
                          return scalar_activation(activation, results[kind]);
                        }))
        << "trial " << trial;
  }
}

TEST_P(Kernels, ScaleChannels) {
  for (Index channels = 1; channels < 40; ++channels) {
    const Dims dims{2, 2, 3, channels};
    const TestTensor input = random_tensor(dims);
    const TestTensor scale = random_tensor({.c = channels});
    const TestTensor shift = random_tensor({.c = channels});
    const TestTensor output = empty_tensor(dims);
    const Activation activation = random_activation();
    in_two_parts(dims, [&](Range pixels) {
      scale_channels(isa, input.view(), scale.view().data, {shift.view().data, {}, activation},
                     output.view(), pixels);
    });
    ASSERT_TRUE(matches(output, 5e-7, [&](auto... at) {
      return scalar_activation(activation,
                               1.0 * input.at(at...) * scale.at(at...) + shift.at(at...));
    }));
  }
}

TEST_P(Kernels, Pools) {
  for (int trial = 0; trial < 150; ++trial) {
    const auto axis = [&] {
      const Index kernel = pick(1, 4);
      return Axis{kernel, pick(1, 3), pick(1, 2), pick(0, kernel / 2), pick(0, kernel / 2)};
    };
    const Window window{axis(), axis()};
    const Index channels = pick(1, 100);
    const auto sizes = random_sizes(window, channels, channels);
    const Dims& dims = sizes.first;
    const TestTensor input = random_tensor(dims);
    const TestTensor output = empty_tensor(sizes.second);
    const auto pooling = static_cast<Pooling>(trial % 3);
    in_two_parts(sizes.second, [&](Range pixels) {
      pool(isa, pooling, window, input.view(), output.view(), pixels);
    });
    ASSERT_TRUE(matches(output, 3e-7,
                        [&](Index n, Index y, Index x, Index c) {
                          double largest = std::numeric_limits<float>::lowest();
                          double sum = 0;
                          Index inside = 0;
                          for (Index tap = 0; tap < window.taps(); ++tap) {
                            const Index row = window.y.source(y, tap / window.x.kernel);
                            const Index column = window.x.source(x, tap % window.x.kernel);
                            if (row < 0 || row >= dims.h || column < 0 || column >= dims.w)
                              continue;
                            largest = std::max<double>(largest, input.at(n, row, column, c));
                            sum += input.at(n, row, column, c);
                            ++inside;
                          }
                          if (pooling == Pooling::max) return largest;
                          return sum / (pooling == Pooling::average ? std::max<Index>(inside, 1)
                                                                    : window.taps());
                        }))
        << "trial " << trial;
  }
}

TEST_P(Kernels, AverageStaysAccurateOnALargeImage) {
  for (const Dims& dims : {Dims{2, 7, 7, 1100}, Dims{3, 1, 1, 5}, Dims{1, 500, 500, 3}}) {
    const TestTensor input = random_tensor(dims);
    for_each_element(dims, [&](auto... position) { input.at(position...) += 100; });
    const TestTensor output = empty_tensor({.n = dims.n, .c = dims.c});
    for (Index n = 0; n < dims.n; ++n) {
      const Index area = dims.h * dims.w;
      sum_pixels(isa, input.view(), {n * area, (n + 1) * area}, {0, dims.c}, 1.0F / area,
                 output.view().pixel(n));
    }
    ASSERT_TRUE(matches(output, 3e-7, [&](Index n, Index, Index, Index c) {
      double sum = 0;
      for (Index i = 0; i < dims.h * dims.w; ++i) sum += input.at(n, i / dims.w, i % dims.w, c);
      return sum / (dims.h * dims.w);
    }));
  }
}

TEST_P(Kernels, NormalizeAroundALargeMean) {
  for (int trial = 0; trial < 40; ++trial) {
    const Dims dims{1, 1, pick(1, 9), pick(8, 200)};
    const TestTensor input = random_tensor(dims);
    for_each_element(dims, [&](auto... position) { input.at(position...) += 10; });
    const TestTensor scale = random_tensor({.c = dims.c});
    const TestTensor shift = random_tensor({.c = dims.c});
    const TestTensor output = empty_tensor(dims);
    in_two_parts(dims, [&](Range pixels) {
      normalize(isa, input.view(), scale.view().data, shift.view().data, 0.01F, output.view(),
                pixels);
    });
    ASSERT_TRUE(matches(output, 1e-5,
                        [&](Index n, Index y, Index x, Index c) {
                          double mean = 0;
                          double variance = 0;
                          for (Index i = 0; i < dims.c; ++i)
                            mean += input.at(n, y, x, i) / static_cast<double>(dims.c);
                          for (Index i = 0; i < dims.c; ++i)
                            variance += std::pow(input.at(n, y, x, i) - mean, 2) / dims.c;
                          return (input.at(n, y, x, c) - mean) / std::sqrt(variance + 0.01) *
                                     scale.at(0, 0, 0, c) +
                                 shift.at(0, 0, 0, c);
                        }))
        << "trial " << trial;
  }
}

TEST_P(Kernels, SoftmaxWithMaskedKeys) {
  for (Index keys = 1; keys < 70; ++keys) {
    const Dims dims{.c = keys};
    const TestTensor scores = random_tensor(dims, 40);
    const TestTensor mask = random_tensor(dims);
    mask.at(0, 0, 0, keys - 1) = keys > 1 ? -INFINITY : 0;
    std::vector<double> powers(keys);
    for (Index key = 0; key < keys; ++key)
      powers[key] = std::exp(scores.at(0, 0, 0, key) / 4.0 + mask.at(0, 0, 0, key));
    const double total = std::reduce(powers.begin(), powers.end());

    const float sum = exponentiate(isa, {scores.view().data, keys, 0.25F, mask.view().data});
    const TestTensor result(dims, keys);  // No room for a whole vector.
    scale_exactly(isa, scores.view().data, 1 / sum, keys, result.view().data);
    ASSERT_TRUE(
        matches(result, 1e-6, [&](Index, Index, Index, Index key) { return powers[key] / total; }))
        << keys << " keys";
    EXPECT_EQ(result.at(0, 0, 0, keys - 1), keys > 1 ? 0 : 1);
  }
}

/// The whole part of an exponent and its fraction must agree on which way a tie goes.
TEST_P(Kernels, ExponentsHalfwayBetweenWholeNumbers) {
  for (int twice = -41; twice <= 41; ++twice) {
    const TestTensor input = empty_tensor({.c = 9});
    const TestTensor output = empty_tensor({.c = 9});
    float x = static_cast<float>(twice * M_LN2 / 2 * (1 - 4e-7));
    for (Index c = 0; c < 9; ++c) input.at(0, 0, 0, c) = x = std::nextafter(x, 2 * x);
    activate(isa, input.view(), output.view(), {Activation::Curve::sigmoid}, {0, 1});
    for (Index c = 0; c < 9; ++c) {
      EXPECT_NEAR(output.at(0, 0, 0, c) * (1 + std::exp(-double{input.at(0, 0, 0, c)})), 1, 2e-6)
          << twice;
    }
  }
}

TEST_P(Kernels, ResampleMixesFourNeighbours) {
  const TestTensor input = random_tensor({2, 3, 4, 21});
  const std::vector<Between> rows{{0, 1, 0}, {0, 1, 0.25F}, {2, 2, 0.5F}};
  const std::vector<Between> columns{{3, 3, 0}, {1, 2, 0.75F}};
  const TestTensor output = empty_tensor({2, 3, 2, 21});
  in_two_parts(output.view().dims, [&](Range pixels) {
    resample(isa, input.view(), rows, columns, output.view(), pixels);
  });
  EXPECT_TRUE(matches(output, 3e-7, [&](Index n, Index y, Index x, Index c) {
    const auto along = [&](Index row) {
      return std::lerp(double{input.at(n, row, columns[x].low, c)},
                       input.at(n, row, columns[x].high, c), columns[x].weight);
    };
    return std::lerp(along(rows[y].low), along(rows[y].high), rows[y].weight);
  }));
}

TEST_P(Kernels, TransposeTouchesNothingElse) {
  for (Index rows = 1; rows < 22; ++rows) {
    for (Index columns = 1; columns < 40; ++columns) {
      const Index from_stride = columns + pick(0, 1);
      const Index to_stride = rows + pick(0, 1);
      const std::vector<float> from = random_floats((rows - 1) * from_stride + columns);
      std::vector<float> to((columns - 1) * to_stride + rows, 9);
      std::vector<float> expected = to;
      for (Index i = 0; i < rows * columns; ++i) {
        expected[i % columns * to_stride + i / columns] =
            from[i / columns * from_stride + i % columns];
      }
      transpose(isa, rows, columns, from.data(), from_stride, to.data(), to_stride);
      ASSERT_EQ(to, expected) << rows << " by " << columns;
    }
  }
}

}  // namespace
}  // namespace ferry::cpu
