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

/// The pixels under a tile, with `padding` for those outside the picture.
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
                                     const Spectrum<T>& result, const auto& transform) {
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
