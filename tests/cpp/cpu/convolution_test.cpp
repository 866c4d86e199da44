// Each algorithm is forced in turn, whatever the cost model would have chosen.
#include "cpu/layers/depthwise.h"
#include "cpu/layers/direct.h"
#include "cpu/layers/winograd.h"
#include "emulator.h"
#include "harness.h"
#include "os/cpu_info.h"

namespace ferry::cpu {
namespace {

class Convolutions : public KernelTest {
 protected:
  Axis random_axis(Index largest_kernel) {
    return {pick(1, largest_kernel), pick(1, 3), pick(0, 3) == 0 ? 2 : 1, pick(0, 4), pick(0, 4)};
  }

  static void run(const Job& job) {
    std::vector<std::byte> scratch(job.scratch_bytes, std::byte{0xff});
    run_backwards(job, scratch.data());
  }

  /// `convolve(filters, convolution)` gets everything but the packed weights.
  template <typename Convolve>
  testing::AssertionResult check(const Window& window, Index inputs, Index outputs, Index groups,
                                 double tolerance, Convolve convolve) {
    const auto sizes = random_sizes(window, inputs, outputs, 2, spare_size / 2, spare_size);
    const Dims& dims = sizes.first;
    const Index depth = inputs / groups;
    const Index taps = window.taps();
    const auto weights = random_floats(outputs * depth * taps, 1 / std::sqrt(depth * taps));
    const TestTensor input = random_tensor(dims);
    const TestTensor bias = random_tensor({.c = outputs});
    const TestTensor residual = random_tensor(sizes.second);
    const TestTensor output = empty_tensor(sizes.second);
    const std::vector<float> zeros(machine.padded(inputs));

    Epilogue epilogue{.bias = bias.view().data, .activation = random_activation()};
    const Index residual_place = pick(0, 2);
    if (residual_place == 1) epilogue.residual = residual.view();
    if (residual_place == 2) {
      for_each_element(sizes.second, [&](auto... at) { output.at(at...) = residual.at(at...); });
      epilogue.residual = output.view();
    }
    convolve(SourceFilters{weights.data(), outputs, inputs, groups, taps},
             PackedConvolution{
                 {}, input.view(), output.view(), window, epilogue, zeros.data(), machine.f32});

    return matches(output, tolerance, [&](Index n, Index y, Index x, Index c) {
      double sum = bias.at(0, 0, 0, c) + (residual_place > 0 ? residual.at(n, y, x, c) : 0.0);
      for (Index tap = 0; tap < taps; ++tap) {
        const Index row =
            y * window.y.stride - window.y.pad_begin + tap / window.x.kernel * window.y.dilation;
        const Index column =
            x * window.x.stride - window.x.pad_begin + tap % window.x.kernel * window.x.dilation;
        if (row < 0 || row >= dims.h || column < 0 || column >= dims.w) continue;
        const float* pixel = &input.at(n, row, column, c / (outputs / groups) * depth);
        for (Index k = 0; k < depth; ++k)
          sum += round_operand(pixel[k]) * round_operand(weights[(c * depth + k) * taps + tap]);
      }
      return scalar_activation(epilogue.activation, sum);
    });
  }

  /// Keeps that share of the input, and holds direct convolution to the same when it may skip the
  /// rest. Says whether it did.
  bool run_among_zeros(PackedConvolution convolution, Index percent) {
    for_each_element(convolution.input.dims, [&](Index n, Index y, Index x, Index c) {
      if (pick(0, 99) >= percent) convolution.input.at(n, y, x)[c] = 0;
    });
    PackedConvolution plain = convolution;
    const TestTensor expected = empty_tensor(plain.output.dims);
    plain.output = expected.view();
    run(schedule_direct(plain, false, machine, 1));

    convolution.follows_relu = true;
    const Machine profiled(machine.cpu, Precision::f32, /*profile=*/true);
    const Job job = schedule_direct(convolution, false, profiled, pick(1, 4));
    run(job);
    EXPECT_TRUE(matches(expected, 0, [&](Index n, Index y, Index x, Index c) {
      return convolution.output.at(n, y, x)[c];
    }));
    return job.take_skipped_flops && job.take_skipped_flops() > 0;
  }

  WeightStore store;
  Index spare_size = 18;
  double (*round_operand)(float) = [](float value) -> double { return value; };
};
INSTANTIATE_TEST_SUITE_P(Each, Convolutions, testing::ValuesIn(supported_isas()), name_of);

TEST_P(Convolutions, DirectWithAnyWindowAndGroups) {
  for (int trial = 0; trial < 120; ++trial) {
    const Window window{random_axis(4), random_axis(4)};
    const Index groups = trial % 2 == 0 ? 1 : pick(2, 5);
    const Index group_outputs = trial % 3 == 0 ? 16 * pick(1, 5) : pick(1, 90 / groups);
    const auto convolve = [&](const SourceFilters& filters, PackedConvolution convolution) {
      const std::vector<Panel> panels = pack_panels(filters, machine, store);
      convolution.panels = panels;
      run(schedule_direct(convolution, false, machine, pick(1, 4)));
    };
    ASSERT_TRUE(check(window, groups * pick(1, 30), groups * group_outputs, groups, 2e-6, convolve))
        << "trial " << trial;
  }
}

TEST_P(Convolutions, PointwiseWithFewInputs) {
  for (int trial = 0; trial < 60; ++trial) {
    const Window window{{.stride = pick(1, 2)}, {.stride = pick(1, 2)}};
    const auto convolve = [&](const SourceFilters& filters, PackedConvolution convolution) {
      const std::vector<Panel> panels = pack_panels(filters, machine, store);
      convolution.panels = panels;
      run(schedule_direct(convolution, false, machine, pick(1, 4)));
    };
    ASSERT_TRUE(check(window, pick(1, 70), pick(1, 100), 1, 2e-6, convolve)) << "trial " << trial;
  }
}

TEST_P(Convolutions, SkippingZerosChangesNoResult) {
  if (!isa.has(Feature::avx2)) GTEST_SKIP() << "these kernels skip no zeros";
  spare_size = 9;
  int trials_that_skipped = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const auto convolve = [&](const SourceFilters& filters, PackedConvolution convolution) {
      const std::vector<Panel> panels = pack_panels(filters, machine, store);
      convolution.panels = panels;
      trials_that_skipped += run_among_zeros(convolution, pick(0, trial % 4 == 1 ? 100 : 25));
    };
    const Window window = trial % 2 == 0 ? Window{} : Window{random_axis(3), random_axis(3)};
    const Index inputs = pick(1, trial % 2 == 0 ? 1200 : 150);
    ASSERT_TRUE(check(window, inputs, pick(49, trial % 3 == 0 ? 64 : 260), 1, 2e-6, convolve))
        << "trial " << trial;
  }
  // How many products are large enough to skip depends on the CPU's caches.
  EXPECT_GE(trials_that_skipped, 3);
}

TEST_P(Convolutions, WinogradWithAnyTileAndPaddingOrGroups) {
  constexpr std::array<std::array<Index, 3>, 9> forms = {{{3, 3, 2},
                                                          {3, 3, 4},
                                                          {5, 5, 2},
                                                          {1, 3, 6},
                                                          {3, 1, 6},
                                                          {1, 5, 4},
                                                          {5, 1, 4},
                                                          {1, 7, 2},
                                                          {7, 1, 2}}};
  for (int trial = 0; trial < 108; ++trial) {
    const auto& form = forms[trial / 12];
    const Index tile_size = form[2];
    const Window window{{form[0], 1, 1, pick(0, 3), pick(0, 3)},
                        {form[1], 1, 1, pick(0, 3), pick(0, 3)}};
    const auto convolve = [&](const SourceFilters& filters, PackedConvolution convolution) {
      const std::vector<Panel> panels =
          transform_panels(pack_panels(filters, machine, store), window, tile_size, machine, store);
      convolution.panels = panels;
      run(schedule_winograd(convolution, tile_size, machine, pick(1, 8)));
    };
    const Index groups = trial % 3 == 0 ? pick(2, 20) : 1;
    ASSERT_TRUE(check(window, groups * pick(2, 200 / (groups + 2)), groups * pick(1, 140 / groups),
                      groups, form == forms[0] ? 2e-6 : 1e-5, convolve))
        << "trial " << trial;
  }
}

TEST_P(Convolutions, Bf16RoundsItsOperandsAndNothingElse) {
  EXPECT_EQ(find_gemm_kernel(isa, Packing::bf16), nullptr);
  if (!isa.has(Feature::avx512)) return;
  if (!emulate_missing_instructions() && !this_cpu().isa.has(Feature::avx512_bf16))
    GTEST_SKIP() << "this CPU has no bf16, and this system no emulator";
  spare_size = 3;
  round_operand = [](float value) {  // To 8 significant bits.
    const double unit = value == 0 ? 1 : std::ldexp(1, std::ilogb(value) - 7);
    return std::nearbyint(value / unit) * unit;
  };
  for (int trial = 0; trial < 16; ++trial) {
    const auto convolve = [&](const SourceFilters& filters, PackedConvolution convolution) {
      const std::vector<Panel> panels =
          panels_to_bf16(pack_panels(filters, machine, store), filters.taps, machine, store);
      convolution.panels = panels;
      convolution.kernel = find_gemm_kernel(isa | Isa{Feature::avx512_bf16}, Packing::bf16);
      run(schedule_direct(convolution, false, machine, pick(1, 4)));
    };
    const Window window = trial % 2 == 0 ? Window{} : Window{random_axis(2), random_axis(2)};
    ASSERT_TRUE(check(window, pick(1, trial % 4 == 0 ? 300 : 50), pick(1, 90), 1, 2e-6, convolve))
        << "trial " << trial;
  }
}

TEST_P(Convolutions, DepthwiseWithAnyWindow) {
  for (int trial = 0; trial < 200; ++trial) {
    const Window window{random_axis(8), random_axis(8)};
    const Index channels = pick(2, 50);
    spare_size = trial % 10 == 0 ? 60 : 18;
    const auto run_kernel = [&](const SourceFilters& filters, const PackedConvolution& given) {
      const Depthwise depthwise{given.input, given.output, window,
                                pack_depthwise(filters, machine, store), given.epilogue};
      run(schedule_depthwise("", depthwise, given.output.dims, machine, pick(1, 4)));
    };
    ASSERT_TRUE(check(window, channels, channels, channels, 1e-6, run_kernel)) << "trial " << trial;
  }
}

}  // namespace
}  // namespace ferry::cpu
