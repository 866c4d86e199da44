#include "cpu/kernels/winograd.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

// G, Bt and At along one axis. For m = 2 they interpolate at 0, 1, -1 and infinity.

HWY_INLINE void filter_1d(const Vector (&g)[3], Vector (&r)[4]) {
  const Vector ends = g[0] + g[2];
  r[0] = g[0];
  r[1] = (ends + g[1]) * splat(0.5F);
  r[2] = (ends - g[1]) * splat(0.5F);
  r[3] = g[2];
}

HWY_INLINE void input_1d(const Vector (&d)[4], Vector (&r)[4]) {
  r[0] = d[0] - d[2];
  r[1] = d[1] + d[2];
  r[2] = d[2] - d[1];
  r[3] = d[3] - d[1];
}

HWY_INLINE void output_1d(const Vector (&p)[4], Vector (&r)[2]) {
  r[0] = p[0] + p[1] + p[2];
  r[1] = p[1] - p[2] + p[3];
}

// For m = 4, Bt is that of six_points.

using namespace six_points;  // NOLINT(*-using-namespace)

HWY_INLINE void input_1d(const Vector (&d)[6], Vector (&r)[6]) { transform_input(d, r); }

HWY_INLINE void filter_1d(const Vector (&g)[3], Vector (&r)[6]) {
  const Vector even_at_a = scale_add(aa, g[2], g[0]);
  const Vector even_at_b = scale_add(bb, g[2], g[0]);
  r[0] = g[0] * splat(1 / (aa * bb));
  r[1] = scale_add(a, g[1], even_at_a) * splat(1 / (2 * aa * (aa - bb)));
  r[2] = scale_subtract(a, g[1], even_at_a) * splat(1 / (2 * aa * (aa - bb)));
  r[3] = scale_add(b, g[1], even_at_b) * splat(1 / (2 * bb * (bb - aa)));
  r[4] = scale_subtract(b, g[1], even_at_b) * splat(1 / (2 * bb * (bb - aa)));
  r[5] = g[2];
}

HWY_INLINE void output_1d(const Vector (&p)[6], Vector (&r)[4]) {
  const Vector even_at_a = p[1] + p[2];
  const Vector odd_at_a = p[1] - p[2];
  const Vector even_at_b = p[3] + p[4];
  const Vector odd_at_b = p[3] - p[4];
  r[0] = p[0] + even_at_a + even_at_b;
  r[1] = scale_add(a, odd_at_a, odd_at_b * splat(b));
  r[2] = scale_add(aa, even_at_a, even_at_b * splat(bb));
  r[3] = scale_add(aa * a, odd_at_a, scale_add(bb * b, odd_at_b, p[5]));
}

template <int Size>
void transform_input_tile(const Run& corner, const View& input, const float* zeros, float* result,
                          Index point_stride) {
  constexpr int span = Size + 2;
  const float* sources[span][span];
  point_at_patch(corner, input, zeros, sources);
  const Index channels = input.dims.c;
  for (Index c = 0; c < channels; c += lanes) {
    float* to = result + c;
    transform_2d<Vector, span, span, input_1d>([&](int y, int x)
                                                   HWY_ATTR { return load(sources[y][x] + c); },
                                               [&](int, int, Vector value) HWY_ATTR {
                                                 store(value, to);
                                                 to += point_stride;
                                               });
  }
}

template <int Size>
void transform_output_tile(const Run& corner, const float* products, Index point_stride,
                           Range channels, const Epilogue& epilogue, const View& output) {
  constexpr int span = Size + 2;
  const Index rows = std::min<Index>(Size, output.dims.h - corner.y);
  const Index columns = std::min<Index>(Size, output.dims.w - corner.x);
  const Index width = output.dims.w;
  const Index stride = output.stride;
  const Index residual_stride = epilogue.residual.stride;
  float* target = output.at(corner.n, corner.y, corner.x);
  const float* residual = epilogue.residual.data != nullptr
                              ? epilogue.residual.at(corner.n, corner.y, corner.x)
                              : nullptr;
  const Vector low = splat(epilogue.activation.low);
  const Vector high = splat(epilogue.activation.high);
  for (Index c = channels.begin; c < channels.end; c += lanes, products += lanes) {
    const Vector bias = load(epilogue.bias + c);
    transform_2d<Vector, span, Size, output_1d>(
        [&](int y, int x) HWY_ATTR { return load(products + (y * span + x) * point_stride); },
        [&](int y, int x, Vector value) HWY_ATTR {
          if (y >= rows || x >= columns) return;
          value += bias;
          if (residual != nullptr) value += load(residual + (y * width + x) * residual_stride + c);
          store(clamp(value, low, high), target + (y * width + x) * stride + c);
        });
  }
  for (Index y = 0; y < rows; ++y) {
    finish(epilogue.activation, target + y * width * stride + channels.begin, stride, columns,
           channels.size());
  }
}

template <int Size>
void transform_filters_for(const float* filters, Index count, float* result) {
  constexpr int span = Size + 2;
  for (Index i = 0; i < count; i += lanes) {
    transform_2d<Vector, 3, span, filter_1d>(
        [&](int y, int x) HWY_ATTR { return load(filters + (y * 3 + x) * count + i); },
        [&](int y, int x, Vector value)
            HWY_ATTR { store(value, result + (y * span + x) * count + i); });
  }
}

}  // namespace

void transform_filters(Index tile_size, const float* filters, Index count, float* result) {
  (tile_size == 4 ? transform_filters_for<4> : transform_filters_for<2>)(filters, count, result);
}

void transform_inputs(const Tiling& tiling, Range tiles, const View& input, const Window& window,
                      const float* zeros, const TransformedTiles<float>& result) {
  const auto transform = tiling.size == 4 ? transform_input_tile<4> : transform_input_tile<2>;
  transform_each_input(tiling, tiles, window, result, [&](const Run& corner, float* to) {
    transform(corner, input, zeros, to, result.point_stride);
  });
}

void transform_outputs(const Tiling& tiling, Range tiles, const TransformedTiles<float>& products,
                       Range channels, const Epilogue& epilogue, const View& output) {
  const auto transform = tiling.size == 4 ? transform_output_tile<4> : transform_output_tile<2>;
  const float* from = products.data;
  while (tiles.size() > 0) {
    const Run run = take_run(tiles, tiling.grid);
    for (Index x = run.x; x < run.x + run.count; ++x, from += products.tile_stride) {
      const Run corner{run.n, run.y * tiling.size, x * tiling.size};
      transform(corner, from, products.point_stride, channels, epilogue, output);
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void transform_filters(Isa isa, Index tile_size, const float* filters, Index count, float* result) {
  FERRY_FOR_ISA(isa, transform_filters)(tile_size, filters, count, result);
}

void transform_inputs(Isa isa, const Tiling& tiling, Range tiles, const View& input,
                      const Window& window, const float* zeros,
                      const TransformedTiles<float>& result) {
  FERRY_FOR_ISA(isa, transform_inputs)(tiling, tiles, input, window, zeros, result);
}

void transform_outputs(Isa isa, const Tiling& tiling, Range tiles,
                       const TransformedTiles<float>& products, Range channels,
                       const Epilogue& epilogue, const View& output) {
  FERRY_FOR_ISA(isa, transform_outputs)(tiling, tiles, products, channels, epilogue, output);
}

}  // namespace ferry::cpu
#endif
