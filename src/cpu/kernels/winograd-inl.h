// What Winograd's transforms in floats and in integers share.
#if defined(FERRY_CPU_WINOGRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_WINOGRAD_INL_H
#undef FERRY_CPU_WINOGRAD_INL_H
#else
#define FERRY_CPU_WINOGRAD_INL_H
#endif

#include <array>
#include "cpu/kernels/vectors-inl.h"
#include "cpu/kernels/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

/// Bt, G and At along one axis, for `Span` inputs. They interpolate at 0, at pairs of opposite
/// points, and at infinity, in that order. A span of 1 leaves the axis alone.
template <int Span>
class Interpolation {
 public:
  static HWY_INLINE void input(const Vector (&d)[Span], Vector (&r)[Span]) {
    constexpr Polynomial all = with_roots_but(pairs);
    r[0] = combine<pairs>(all, d);
    if constexpr (Span > 1) r[Span - 1] = combine<pairs>(all, d + 1);
    for_each_pair([&]<int Pair>() HWY_ATTR __attribute__((always_inline)) {
      constexpr Polynomial others = with_roots_but(Pair);
      at_both<Pair>(combine<pairs - 1>(others, d + 2), combine<pairs - 1>(others, d + 1), r);
    });
  }

  template <int Kernel>
  static HWY_INLINE void filter(const Vector (&g)[Kernel], Vector (&r)[Span]) {
    r[Span - 1] = g[Kernel - 1];
    r[0] = g[0] * splat(1 / with_roots_but(pairs)[0]);
    for_each_pair([&]<int Pair>() HWY_ATTR __attribute__((always_inline)) {
      Vector halves[2] = {g[0], g[1]};
      for (int i = 2; i < Kernel; ++i)
        halves[i % 2] = hn::MulAdd(splat(power(Pair, i - i % 2)), g[i], halves[i % 2]);
      const Vector scale = splat(1 / divisor(Pair));
      at_both<Pair>(halves[0] * scale, halves[1] * scale, r);
    });
  }

  template <int Size>
  static HWY_INLINE void output(const Vector (&p)[Span], Vector (&r)[Size]) {
    r[0] = p[0];
    r[Size - 1] = p[Span - 1];
    for_each_pair([&]<int Pair>() HWY_ATTR __attribute__((always_inline)) {
      const Vector halves[2] = {p[2 * Pair + 1] + p[2 * Pair + 2],
                                p[2 * Pair + 1] - p[2 * Pair + 2]};
      r[0] += halves[0];
      FERRY_UNROLL
      for (int i = 1; i < Size; ++i) {
        const Vector factor = splat(power(Pair, i));
        r[i] = Pair == 0 && i < Size - 1 ? factor * halves[i % 2]
                                         : hn::MulAdd(factor, halves[i % 2], r[i]);
      }
    });
  }

 private:
  static constexpr int pairs = (Span - 1) / 2;
  using Polynomial = std::array<float, pairs + 1>;  ///< In x^2, from the lowest power.

  /// For six inputs, these have less rounding error than the usual 1 and 2.
  static constexpr std::array<float, 3> points =
      Span == 6 ? std::array{0.625F, 1.5F, 0.0F} : std::array{1.0F, 0.5F, 2.0F};

  static constexpr float power(int pair, int exponent) {
    float result = 1;
    FERRY_UNROLL
    for (int i = 0; i < exponent; ++i) result *= points[pair];
    return result;
  }

  static constexpr Polynomial with_roots_but(int left_out) {
    Polynomial product{1};
    for (int pair = 0; pair < pairs; ++pair) {
      for (int i = pairs; i >= 0 && pair != left_out; --i)
        product[i] = (i > 0 ? product[i - 1] : 0) - power(pair, 2) * product[i];
    }
    return product;
  }

  /// The product of a point's distances from the others.
  static constexpr float divisor(int pair) {
    float product = 2 * power(pair, 2);
    for (int other = 0; other < pairs; ++other)
      product *= other == pair ? 1 : power(pair, 2) - power(other, 2);
    return product;
  }

  /// Weighs every second value by a coefficient. The highest is 1.
  template <int Degree>
  static HWY_INLINE Vector combine(const Polynomial& coefficients, const Vector* values) {
    Vector sum = values[2 * Degree];
    FERRY_UNROLL
    for (int i = Degree - 1; i >= 0; --i)
      sum = hn::MulAdd(splat(coefficients[i]), values[2 * i], sum);
    return sum;
  }

  template <int Pair>
  static HWY_INLINE void at_both(Vector even, Vector odd, Vector (&r)[Span]) {
    r[2 * Pair + 1] = hn::MulAdd(splat(points[Pair]), odd, even);
    r[2 * Pair + 2] = hn::NegMulAdd(splat(points[Pair]), odd, even);
  }

  template <int Pair = 0>
  static HWY_INLINE void for_each_pair(const auto& work) {
    if constexpr (Pair < pairs) {
      work.template operator()<Pair>();
      for_each_pair<Pair + 1>(work);
    }
  }
};

/// Applies a transform down the columns and then one along the rows. `read(y, x)` gives an
/// element, and `write(y, x, value)` takes one.
template <typename V, int Height, int NewHeight,
          void (&Down)(const V (&)[Height], V (&)[NewHeight]), int Width = Height,
          int NewWidth = NewHeight, void (&Along)(const V (&)[Width], V (&)[NewWidth]) = Down>
HWY_INLINE void transform_2d(const auto& read, const auto& write) {
  V halfway[NewHeight][Width];
  FERRY_UNROLL
  for (int x = 0; x < Width; ++x) {
    V column[Height];
    V result[NewHeight];
    FERRY_UNROLL
    for (int y = 0; y < Height; ++y) column[y] = read(y, x);
    Down(column, result);
    FERRY_UNROLL
    for (int y = 0; y < NewHeight; ++y) halfway[y][x] = result[y];
  }
  FERRY_UNROLL
  for (int y = 0; y < NewHeight; ++y) {
    V result[NewWidth];
    Along(halfway[y], result);
    FERRY_UNROLL
    for (int x = 0; x < NewWidth; ++x) write(y, x, result[x]);
  }
}

/// The pixels under a tile, with `padding` for those outside the image.
template <typename T, int Height, int Width>
HWY_INLINE void point_at_patch(const Run& corner, const ViewOf<T>& input, const T* padding,
                               const T* (&sources)[Height][Width]) {
  for (int y = 0; y < Height; ++y) {
    const bool row_inside = corner.y + y >= 0 && corner.y + y < input.dims.h;
    const Index row = (corner.n * input.dims.h + corner.y + y) * input.dims.w + corner.x;
    FERRY_UNROLL
    for (int x = 0; x < Width; ++x) {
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
      transform(Run{run.n, window.y.source(run.y * tiling.height, 0),
                    window.x.source(x * tiling.width, 0)},
                to);
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
