#include "cpu/kernels/pool.h"

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/pool.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

/// Vectors that are reduced side by side, to hide the latency of each step.
constexpr int abreast = 4;

/// The part of a window that is inside the picture.
struct Patch {
  const float* data;
  Index rows;
  Index row_stride;
  Index columns;
  Index column_stride;
};

template <bool Max, int Vectors>
HWY_INLINE void reduce(const Patch& patch, Index c, float scale, float* result) {
  Vector totals[Vectors];
  FERRY_UNROLL
  for (Vector& total : totals) total = splat(Max ? std::numeric_limits<float>::lowest() : 0);
  for (Index y = 0; y < patch.rows; ++y) {
    for (Index x = 0; x < patch.columns; ++x) {
      const float* from = patch.data + y * patch.row_stride + x * patch.column_stride + c;
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vector value = load(from + v * lanes);
        totals[v] = Max ? hn::Max(totals[v], value) : totals[v] + value;
      }
    }
  }
  FERRY_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    store(Max ? totals[v] : totals[v] * splat(scale), result + v * lanes);
  }
}

template <bool Max>
HWY_INLINE void reduce_channels(const Patch& patch, Index channels, float scale, float* result) {
  Index c = 0;
  for (; c + (abreast - 1) * lanes < channels; c += abreast * lanes) {
    reduce<Max, abreast>(patch, c, scale, result + c);
  }
  for (; c < channels; c += lanes) reduce<Max, 1>(patch, c, scale, result + c);
}

}  // namespace

void pool(Pooling pooling, const Window& window, const View& input, const View& output,
          Range pixels) {
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output.dims);
    const Range rows = window.y.taps_inside(run.y, input.dims.h);
    for (Index x = run.x; x < run.x + run.count; ++x) {
      const Range columns = window.x.taps_inside(x, input.dims.w);
      const Index taps = rows.size() * columns.size();
      const float* corner = taps > 0 ? input.at(run.n, window.y.source(run.y, rows.begin),
                                                window.x.source(x, columns.begin))
                                     : input.data;
      const Patch patch{corner, rows.size(), window.y.dilation * input.dims.w * input.stride,
                        columns.size(), window.x.dilation * input.stride};
      float* result = output.at(run.n, run.y, x);
      if (pooling == Pooling::max) {
        reduce_channels<true>(patch, output.dims.c, 1, result);
      } else {
        const Index count = pooling == Pooling::average ? std::max<Index>(taps, 1) : window.taps();
        reduce_channels<false>(patch, output.dims.c, 1.0F / count, result);
      }
    }
  }
}

void average_picture(const View& input, const View& output, Index n, Range channels) {
  // Summing in short stretches keeps a large picture's mean accurate, and its reads in order.
  constexpr Index stretch = 32;
  constexpr Index chunk = 1024;
  const Index pixels = input.dims.h * input.dims.w;
  for (Index first = channels.begin; first < channels.end; first += chunk) {
    const Index count = std::min(chunk, channels.end - first);
    float* mean = output.pixel(n) + first;
    HWY_ALIGN float part[chunk];
    HWY_ALIGN float lost[chunk];  // Kahan's correction.
    for (Index c = 0; c < count; c += lanes) {
      store(splat(0), mean + c);
      store(splat(0), lost + c);
    }
    for (Index pixel = 0; pixel < pixels; pixel += stretch) {
      const Patch patch{input.pixel(n * pixels + pixel) + first, 1, 0,
                        std::min(stretch, pixels - pixel), input.stride};
      reduce_channels<false>(patch, count, 1.0F / pixels, part);
      for (Index c = 0; c < count; c += lanes) {
        const Vector addend = load(part + c) + load(lost + c);
        const Vector sum = load(mean + c) + addend;
        store(hn::IfThenElseZero(hn::IsFinite(sum), addend - (sum - load(mean + c))), lost + c);
        store(sum, mean + c);
      }
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void pool(Isa isa, Pooling pooling, const Window& window, const View& input, const View& output,
          Range pixels) {
  FERRY_FOR_ISA(isa, pool)(pooling, window, input, output, pixels);
}

void average_picture(Isa isa, const View& input, const View& output, Index n, Range channels) {
  FERRY_FOR_ISA(isa, average_picture)(input, output, n, channels);
}

}  // namespace ferry::cpu
#endif
