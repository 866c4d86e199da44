// The terms in which every kernel is written.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace ferry::cpu {

using Index = std::ptrdiff_t;

constexpr Index divide_up(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index unit) { return divide_up(value, unit) * unit; }

constexpr Index cache_line_bytes = 64;
constexpr Index cache_line_floats = cache_line_bytes / sizeof(float);

struct Range {
  Index begin = 0;
  Index end = 0;

  Index size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

/// Batch, height, width and channels. A signal has a height of 1; a matrix, a width of 1 too.
struct Dims {
  Index n = 1;
  Index h = 1;
  Index w = 1;
  Index c = 1;

  Index pixels() const { return n * h * w; }
  bool operator==(const Dims&) const = default;
};

/// A tensor with its channels last. Each pixel has room for a whole number of vectors, so no
/// kernel has a tail: the lanes past the last channel are computed too, and hold anything.
template <typename T>
struct ViewOf {
  T* data = nullptr;
  Dims dims;
  Index stride = 0;  ///< Elements from one pixel to the next.
  Index first = 0;   ///< The pixel that `data` points at. Only a band of a tensor starts later.

  T* pixel(Index index) const { return data + (index - first) * stride; }
  T* at(Index n, Index y, Index x) const { return pixel((n * dims.h + y) * dims.w + x); }
};

using View = ViewOf<float>;

/// A byte stands for (byte - zero) * scale. ONNX's int8 is held with 128 added, and so is its zero.
struct Quantization {
  float scale = 1;
  int zero = 0;

  bool operator==(const Quantization&) const = default;
};

/// Its pixels have room for as many channels as a View's do. A kernel may read up to
/// `overrun_bytes` past any of them, and makes nothing of what it finds there.
struct Int8View : ViewOf<std::uint8_t> {
  Quantization quantization;
};

constexpr Index overrun_bytes = 64;

/// Neighbouring pixels of one row.
struct Run {
  Index n = 0;
  Index y = 0;
  Index x = 0;
  Index count = 0;
};

/// Takes the first run off a range of pixels.
inline Run take_run(Range& pixels, const Dims& dims) {
  const Index row = pixels.begin / dims.w;
  const Index x = pixels.begin % dims.w;
  const Index count = std::min(pixels.size(), dims.w - x);
  pixels.begin += count;
  return {row / dims.h, row % dims.h, x, count};
}

/// How a convolution's or a pool's window moves along one axis.
struct Axis {
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;

  Index extent() const { return (kernel - 1) * dilation + 1; }

  /// The input position that a tap reads for an output position. It may lie in the padding.
  Index source(Index output, Index tap) const {
    return output * stride - pad_begin + tap * dilation;
  }

  /// The taps that fall inside an input of this size.
  Range taps_inside(Index output, Index size) const {
    Range taps{0, kernel};
    while (taps.size() > 0 && source(output, taps.begin) < 0) ++taps.begin;
    while (taps.size() > 0 && source(output, taps.end - 1) >= size) --taps.end;
    return taps;
  }

  bool operator==(const Axis&) const = default;
};

struct Window {
  Axis y;
  Axis x;

  Index taps() const { return y.kernel * x.kernel; }
  bool operator==(const Window&) const = default;
};

}  // namespace ferry::cpu
