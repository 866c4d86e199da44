#include "cpu/kernels/depthwise.h"

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

// Seven sums, a filter row of seven and an input fit in 16 registers.
constexpr int tile_width = 7;

/// One row of the input, as a tile sees it: columns count from the tile's first tap.
struct InputRow {
  const float* data;  ///< The first column that is inside the picture.
  Index stride;
  Range inside;

  HWY_INLINE bool has(Index column) const { return column >= inside.begin && column < inside.end; }
  HWY_INLINE Vector operator[](Index column) const {
    return load(data + (column - inside.begin) * stride);
  }
};

/// Adds one filter row. With a known width and stride, each input is loaded once for all the sums
/// that it enters. A `Width` of 0 takes any window.
template <int Width, int Stride>
HWY_INLINE void add_row(Vector (&sums)[tile_width], const InputRow& row, const float* filter,
                        const Axis& axis) {
  if constexpr (Width == 0) {
    for (Index tap = 0; tap < axis.kernel; ++tap) {
      const Vector weight = load(filter + tap * lanes);
      FERRY_UNROLL
      for (int x = 0; x < tile_width; ++x) {
        const Index column = x * axis.stride + tap * axis.dilation;
        if (row.has(column)) sums[x] = hn::MulAdd(row[column], weight, sums[x]);
      }
    }
  } else {
    Vector weights[Width];
    FERRY_UNROLL
    for (int tap = 0; tap < Width; ++tap) weights[tap] = load(filter + tap * lanes);
    const float* next = row.data;
    FERRY_UNROLL
    for (int column = 0; column < (tile_width - 1) * Stride + Width; ++column) {
      if (!row.has(column)) continue;
      const Vector value = load(next);
      next += row.stride;
      FERRY_UNROLL
      for (int x = 0; x < tile_width; ++x) {
        const int tap = column - x * Stride;
        if (tap >= 0 && tap < Width) sums[x] = hn::MulAdd(value, weights[tap], sums[x]);
      }
    }
  }
}

template <int Width, int Stride>
void convolve_tile(const Depthwise& depthwise, const Run& tile) {
  const auto [input, output, window, weights, epilogue] = depthwise;
  const Index left = window.x.source(tile.x, 0);
  const Range columns{std::max<Index>(0, -left), input.dims.w - left};
  const Range rows = left < input.dims.w ? window.y.taps_inside(tile.y, input.dims.h) : Range{};
  const float* source =
      rows.size() > 0 ? input.at(tile.n, window.y.source(tile.y, rows.begin), left + columns.begin)
                      : input.data;
  const Index row_stride = window.y.dilation * input.dims.w * input.stride;
  const Index count = tile.count;
  float* target = output.at(tile.n, tile.y, tile.x);
  const float* residual =
      epilogue.residual.data != nullptr ? epilogue.residual.at(tile.n, tile.y, tile.x) : nullptr;

  for (Index c = 0; c < output.dims.c; c += lanes) {
    Vector sums[tile_width];
    FERRY_UNROLL
    for (Vector& sum : sums) sum = load(epilogue.bias + c);
    for (Index y = rows.begin; y < rows.end; ++y) {
      const InputRow row{source + (y - rows.begin) * row_stride + c, input.stride, columns};
      const float* filter = weights + c * window.taps() + y * window.x.kernel * lanes;
      add_row<Width, Stride>(sums, row, filter, window.x);
    }
    const Vector low = splat(epilogue.activation.low);
    const Vector high = splat(epilogue.activation.high);
    FERRY_UNROLL
    for (int x = 0; x < tile_width; ++x) {
      if (x >= count) continue;
      if (residual != nullptr) sums[x] += load(residual + x * epilogue.residual.stride + c);
      store(clamp(sums[x], low, high), target + x * output.stride + c);
    }
  }
  finish(epilogue.activation, target, output.stride, count, output.dims.c);
}

using TileKernel = void (*)(const Depthwise&, const Run&);

TileKernel choose_kernel(const Axis& axis) {
  if (axis.dilation != 1 || axis.stride > 2) return convolve_tile<0, 0>;
  switch (axis.kernel) {
    case 3: return axis.stride == 1 ? convolve_tile<3, 1> : convolve_tile<3, 2>;
    case 5: return axis.stride == 1 ? convolve_tile<5, 1> : convolve_tile<5, 2>;
    case 7: return axis.stride == 1 ? convolve_tile<7, 1> : convolve_tile<7, 2>;
    default: return convolve_tile<0, 0>;
  }
}

}  // namespace

void convolve(const Depthwise& depthwise, Range pixels) {
  const TileKernel kernel = choose_kernel(depthwise.window.x);
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, depthwise.output.dims);
    for (Index x = 0; x < run.count; x += tile_width) {
      kernel(depthwise, {run.n, run.y, run.x + x, std::min<Index>(tile_width, run.count - x)});
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void convolve(Isa isa, const Depthwise& depthwise, Range pixels) {
  FERRY_FOR_ISA(isa, convolve)(depthwise, pixels);
}

}  // namespace ferry::cpu
#endif
