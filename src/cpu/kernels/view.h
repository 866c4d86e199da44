// The tensor views, ranges and windows that all kernels share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace ferry::cpu {

/// 64 bits on any CPU, so that a size is checked before it can overflow.
using Index = std::int64_t;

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

/// NHWC sizes. A 1-D signal has a height of 1; a matrix has a width of 1 too.
struct Dims {
  Index n = 1;
  Index h = 1;
  Index w = 1;
  Index c = 1;

  Index pixels() const { return n * h * w; }
  bool operator==(const Dims&) const = default;
};

/// An NHWC tensor. Channels are padded to whole vectors, so no kernel has a tail loop: the padding
/// lanes are computed too, and hold garbage.
template <typename T>
struct ViewOf {
  T* data = nullptr;
  Dims dims;
  Index stride = 0;  ///< Elements from one pixel to the next.
  Index first = 0;   ///< The pixel that `data` points at; nonzero only for a band of rows.

  T* pixel(Index index) const { return data + (index - first) * stride; }
  T* at(Index n, Index y, Index x) const { return pixel((n * dims.h + y) * dims.w + x); }
};

using View = ViewOf<float>;

/// real = (uint8 - zero) * scale. ONNX's int8 is stored with 128 added, as is its zero point.
struct Quantization {
  float scale = 1;
  int zero = 0;

  bool operator==(const Quantization&) const = default;
};

/// Channels are padded as in a View. A kernel may read, and ignore, up to `overrun_bytes` past any
/// pixel.
struct Int8View : ViewOf<std::uint8_t> {
  Quantization quantization;
};

constexpr Index overrun_bytes = 64;

/// Consecutive pixels of one row.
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
