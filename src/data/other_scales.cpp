#include "data/other_scales.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "base/tensor.h"
#include "data/convert.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

constexpr auto scales = std::to_array<OtherScale>({
    {"from 0 to 255", 255, 0},
    {"as strokes", 2, 0, true},
    {"from -100 to 100", 200, -100},
    {"from 0 to 0.01", 0.01, 0},
    {"from -0.0001 to 0.0001", 2e-4, -1e-4},
    {"from 0 to 10000", 1e4, 0},
    {"from -10000 to 0", -1e4, 0},
    {"as strokes from 0 to 255", 127.5, 127.5, true},
    {"from -1000000 to 1000000", 2e6, -1e6},
});

/// Lines of marks like letters. A detector of text or of edges sees nothing in noise.
double stroke_at(std::size_t y, std::size_t x) {
  constexpr std::size_t line_pitch = 32, letter_pitch = 10, height = 14, width = 8;
  const std::size_t row = (y + line_pitch - 8) % line_pitch;
  const std::size_t column = x % letter_pitch;
  if (row >= height || column >= width) return 1;
  // The seven segments of a digit, lit by a hash of the letter's place.
  const std::size_t lit = ((x / letter_pitch + 1) * 2654435761U + y / line_pitch * 40503U) >> 7;
  const std::size_t half = row < height / 2 ? 0 : 1;
  const bool is_ink = (column < 2 && (lit >> half & 1) != 0) ||
                      (column >= width - 2 && (lit >> (2 + half) & 1) != 0) ||
                      (row % 6 < 2 && (lit >> (4 + row / 6) & 1) != 0);
  return is_ink ? -1 : 1;
}

std::vector<double> strokes(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const std::size_t rank = shape.size();
  const bool has_channels_last = rank >= 3 && shape[rank - 1] <= 4;
  const std::size_t channels = has_channels_last ? shape[rank - 1] : 1;
  const std::size_t last = rank - (has_channels_last ? 2 : 1);
  const std::size_t width = rank > 0 ? shape[last] : 1;
  const std::size_t height = rank > 1 ? shape[last - 1] : 1;
  std::vector<double> numbers(tensor.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = stroke_at(i / channels / width % height, i / channels % width);
  }
  return numbers;
}

}  // namespace

Tensors OtherScale::applied_to(Tensors inputs) const {
  const bool has_floats = std::ranges::any_of(
      inputs, [](const auto& input) { return ir::is_float(input.second.type()); });
  std::mt19937 random(1);
  for (auto& [name, tensor] : inputs) {
    // A few integers may be a shape, which must not grow.
    const bool holds_counts = !has_floats && tensor.size() > 8 && ir::is_integer(tensor.type()) &&
                              bits_per_element(tensor.type()) >= 32 && factor > 0 && offset >= 0;
    if (!(ir::is_float(tensor.type()) || holds_counts) || name.find("mask") != name.npos) continue;
    std::vector<double> numbers =
        has_strokes ? strokes(tensor) : std::vector<double>(tensor.size());
    for (double& number : numbers) {
      number = (has_strokes ? number : std::ldexp(random(), -32)) * factor + offset;
      if (holds_counts) number = std::abs(number);
    }
    tensor = from_doubles(tensor.type(), tensor.shape(), numbers);
  }
  return inputs;
}

std::span<const OtherScale> other_scales() { return scales; }

Tensor tiled(const Tensor& pattern, const Shape& shape) {
  Tensor result(pattern.type(), shape);
  const std::size_t width = bits_per_element(pattern.type()) / 8;
  for (std::size_t i = 0; i < result.size(); ++i) {
    std::size_t source = 0;
    for (std::size_t axis = shape.size(), rest = i, stride = 1; axis-- > 0;) {
      source += rest % shape[axis] % pattern.shape()[axis] * stride;
      rest /= shape[axis];
      stride *= pattern.shape()[axis];
    }
    std::memcpy(static_cast<char*>(result.data()) + i * width,
                static_cast<const char*>(pattern.data()) + source * width, width);
  }
  return result;
}

}  // namespace ferry::verification
