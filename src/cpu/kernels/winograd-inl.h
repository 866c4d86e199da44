// What Winograd's transforms in floats and in integers share.
#if defined(FERRY_CPU_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_WINOGRAD_INL_H
#undef FERRY_CPU_WINOGRAD_INL_H
#else
#define FERRY_CPU_WINOGRAD_INL_H
#endif

#include "cpu/kernels/vectors-inl.h"
#include "cpu/kernels/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

namespace six_points {

// Tiles of six inputs interpolate at 0, a, -a, b, -b and infinity. These points have less rounding
// error than the usual 1 and 2, and with FMA they cost hardly more.
inline constexpr float a = 0.625F;
inline constexpr float b = 1.5F;
inline constexpr float aa = a * a;
inline constexpr float bb = b * b;

/// factor * x + y
HWY_INLINE Vector scale_add(float factor, Vector x, Vector y) {
  return hn::MulAdd(splat(factor), x, y);
}

/// y - factor * x
HWY_INLINE Vector scale_subtract(float factor, Vector x, Vector y) {
  return hn::NegMulAdd(splat(factor), x, y);
}

HWY_INLINE void transform_input(const Vector (&d)[6], Vector (&r)[6]) {
  const Vector even_at_a = scale_subtract(bb, d[2], d[4]);
  const Vector odd_at_a = scale_subtract(bb, d[1], d[3]);
  const Vector even_at_b = scale_subtract(aa, d[2], d[4]);
  const Vector odd_at_b = scale_subtract(aa, d[1], d[3]);
  r[0] = scale_add(aa * bb, d[0], scale_subtract(aa + bb, d[2], d[4]));
  r[1] = scale_add(a, odd_at_a, even_at_a);
  r[2] = scale_subtract(a, odd_at_a, even_at_a);
  r[3] = scale_add(b, odd_at_b, even_at_b);
  r[4] = scale_subtract(b, odd_at_b, even_at_b);
  r[5] = scale_add(aa * bb, d[1], scale_subtract(aa + bb, d[3], d[5]));
}

}  // namespace six_points

/// Applies a transform down the columns and then along the rows. `read(y, x)` gives an element,
/// and `write(y, x, value)` takes one.
template <typename V, int From, int To, void (&Transform)(const V (&)[From], V (&)[To])>
HWY_INLINE void transform_2d(const auto& read, const auto& write) {
  V halfway[To][From];
  FERRY_UNROLL
  for (int x = 0; x < From; ++x) {
    V column[From];
    V result[To];
    FERRY_UNROLL
    for (int y = 0; y < From; ++y) column[y] = read(y, x);
    Transform(column, result);
    FERRY_UNROLL
    for (int y = 0; y < To; ++y) halfway[y][x] = result[y];
  }
  FERRY_UNROLL
  for (int y = 0; y < To; ++y) {
    V result[To];
    Transform(halfway[y], result);
    FERRY_UNROLL
    for (int x = 0; x < To; ++x) write(y, x, result[x]);
  }
}

/// The pixels under a tile, with `padding` for those outside the image.
template <typename T, int Span>
HWY_INLINE void point_at_patch(const Run& corner, const ViewOf<T>& input, const T* padding,
                               const T* (&sources)[Span][Span]) {
  for (int y = 0; y < Span; ++y) {
    const bool row_inside = corner.y + y >= 0 && corner.y + y < input.dims.h;
    const Index row = (corner.n * input.dims.h + corner.y + y) * input.dims.w + corner.x;
    FERRY_UNROLL
    for (int x = 0; x < Span; ++x) {
      const bool inside = row_inside && corner.x + x >= 0 && corner.x + x < input.dims.w;
      sources[y][x] = inside ? input.pixel(row + x) : padding;
    }
  }
}

/// Calls `transform(corner, to)` with each tile's first input pixel and its place in the result.
template <typename T>
HWY_INLINE void transform_each_input(const Tiling& tiling, Range tiles, const Window& window,
                                     const TransformedTiles<T>& result, const auto& transform) {
  T* to = result.data;
  while (tiles.size() > 0) {
    const Run run = take_run(tiles, tiling.grid);
    for (Index x = run.x; x < run.x + run.count; ++x, to += result.tile_stride) {
      transform(
          Run{run.n, window.y.source(run.y * tiling.size, 0), window.x.source(x * tiling.size, 0)},
          to);
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
