// Random tensors, and the scalar loops that the kernels are held to.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// A tensor with exactly the room that the kernels may use, so that ASan sees any more. Its spare
/// lanes hold NaN, which shows if one of them ever enters a result.
class TestTensor {
 public:
  TestTensor(const Dims& dims, Index stride) : data_(dims.pixels() * stride, NAN) {
    view_ = {data_.data(), dims, stride};
  }
  TestTensor(TestTensor&&) = default;

  const View& view() const { return view_; }

  /// An axis of size 1 repeats.
  float& at(Index n, Index y, Index x, Index c) const {
    const Dims& dims = view_.dims;
    return view_.at(n % dims.n, y % dims.h, x % dims.w)[c % dims.c];
  }

 private:
  std::vector<float> data_;
  View view_;
};

template <typename Visit>
void for_each_element(const Dims& dims, Visit visit) {
  for (Index pixel = 0; pixel < dims.pixels(); ++pixel) {
    for (Index c = 0; c < dims.c; ++c) {
      visit(pixel / dims.w / dims.h, pixel / dims.w % dims.h, pixel % dims.w, c);
    }
  }
}

inline double scalar_activation(const Activation& activation, double x) {
  const double gate = std::clamp(activation.alpha * x + activation.beta, 0.0, 1.0);
  switch (activation.curve) {
    case Activation::Curve::none: return std::clamp<double>(x, activation.low, activation.high);
    case Activation::Curve::leaky: return x < 0 ? activation.alpha * x : x;
    case Activation::Curve::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::Curve::silu: return x / (1 + std::exp(-x));
    case Activation::Curve::hard_sigmoid: return gate;
    case Activation::Curve::hard_swish: return x * gate;
    case Activation::Curve::tanh: return std::tanh(x);
    case Activation::Curve::gelu: return x / 2 * std::erfc(-x / std::sqrt(2.0));
    case Activation::Curve::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  }
  return NAN;
}

inline std::vector<Activation> all_activations() {
  using enum Activation::Curve;
  return {{},
          {.low = 0},
          {.low = -0.5F, .high = 0.75F},
          {leaky, 0.1F},
          {sigmoid},
          {silu},
          {hard_sigmoid, 0.2F, 0.5F},
          {hard_swish, 1.0F / 6, 0.5F},
          {tanh},
          {gelu},
          {gelu_tanh}};
}

/// Its tasks may come in any order, so they come backwards.
inline void run_backwards(const Job& job, std::byte* scratch) {
  for (Index task = job.tasks - 1; task >= 0; --task) job.run(task, scratch);
  for (const Job& next : job.then) run_backwards(next, scratch);
}

inline CpuInfo cpu_with(Isa isa) {
  CpuInfo cpu = this_cpu();
  cpu.isa = isa;
  return cpu;
}

/// Runs once for each instruction set that this CPU has.
class KernelTest : public testing::TestWithParam<Isa> {
 protected:
  Index pick(Index least, Index most) {
    return std::uniform_int_distribution<Index>(least, most)(random);
  }

  std::vector<float> random_floats(Index count, float scale = 1) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution(-scale, scale)(random);
    return values;
  }

  TestTensor empty_tensor(const Dims& dims) {
    return {dims, machine.padded(dims.c) + pick(0, 1) * machine.tile.lanes};
  }

  TestTensor random_tensor(const Dims& dims, float scale = 1) {
    TestTensor tensor = empty_tensor(dims);
    for_each_element(dims, [&](Index n, Index y, Index x, Index c) {
      tensor.at(n, y, x, c) = std::uniform_real_distribution(-scale, scale)(random);
    });
    return tensor;
  }

  Activation random_activation() { return all_activations()[pick(0, 10)]; }

  /// An input that the window fits on, and the output that it then gives.
  std::pair<Dims, Dims> random_sizes(const Window& window, Index inputs, Index outputs,
                                     Index largest_batch = 2, Index spare_rows = 9,
                                     Index spare_columns = 18) {
    const auto sizes = [&](const Axis& axis, Index spare) {
      const Index padding = axis.pad_begin + axis.pad_end;
      const Index size = std::max<Index>(1, axis.extent() - padding) + pick(0, spare);
      return std::pair(size, (size + padding - axis.extent()) / axis.stride + 1);
    };
    const auto [height, rows] = sizes(window.y, spare_rows);
    const auto [width, columns] = sizes(window.x, spare_columns);
    const Index batch = pick(1, largest_batch);
    return {{batch, height, width, inputs}, {batch, rows, columns, outputs}};
  }

  /// Calls `kernel(Range)` on the pixels in two parts, as two threads would.
  template <typename Kernel>
  void in_two_parts(const Dims& dims, Kernel kernel) {
    const Index cut = pick(0, dims.pixels());
    kernel(Range{cut, dims.pixels()});
    kernel(Range{0, cut});
  }

  /// `expected(n, y, x, c)` is the scalar loop.
  template <typename Expected>
  static testing::AssertionResult matches(const TestTensor& actual, double tolerance,
                                          Expected expected) {
    testing::AssertionResult result = testing::AssertionSuccess();
    for_each_element(actual.view().dims, [&](Index n, Index y, Index x, Index c) {
      const double wanted = expected(n, y, x, c);
      const double got = actual.at(n, y, x, c);
      if (result && !(std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted)))) {
        result = testing::AssertionFailure() << "at " << n << "," << y << "," << x << "," << c
                                             << ": got " << got << ", wanted " << wanted;
      }
    });
    return result;
  }

  const Isa isa = GetParam();
  const Machine machine{cpu_with(isa)};
  std::mt19937 random{7};
};

inline std::string name_of(const testing::TestParamInfo<Isa>& info) {
  return std::string(to_string(info.param));
}

}  // namespace ferry::cpu
