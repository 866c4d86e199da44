#include "cpu/kernels/int8/winograd.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/bytes-inl.h"
#include "cpu/kernels/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::ScalableTag<std::int16_t>;
using Word = hn::Vec<Words>;
using Sum = hn::Vec<Integers>;

template <int Bits, typename V>
HWY_INLINE V doubled(V value) {
  return Bits == 1 ? value + value : hn::ShiftLeft<Bits>(value);
}

// 2 G, Bt and At for m = 2.

HWY_INLINE void filter_1d(const Word (&g)[3], Word (&r)[4]) {
  r[0] = doubled<1>(g[0]);
  r[1] = g[0] + g[2] + g[1];
  r[2] = g[0] + g[2] - g[1];
  r[3] = doubled<1>(g[2]);
}

HWY_INLINE void input_1d(const Word (&d)[4], Word (&r)[4]) {
  r[0] = d[0] - d[2];
  r[1] = d[1] + d[2];
  r[2] = d[2] - d[1];
  r[3] = d[3] - d[1];
}

HWY_INLINE void output_1d(const Sum (&p)[4], Sum (&r)[2]) {
  r[0] = p[0] + p[1] + p[2];
  r[1] = p[1] - p[2] + p[3];
}

// 24 G, Bt and At for m = 4, at the points 0, 1, -1, 2, -2 and infinity. The last filter would
// not fit in 16 bits, so it leaves a factor of 4 to the output.

HWY_INLINE void filter_1d(const Word (&g)[3], Word (&r)[6]) {
  const Word even_at_two = g[0] + doubled<2>(g[2]);
  r[0] = g[0] * hn::Set(Words(), 6);
  r[1] = (g[0] + g[2] + g[1]) * hn::Set(Words(), -4);
  r[2] = (g[0] + g[2] - g[1]) * hn::Set(Words(), -4);
  r[3] = even_at_two + doubled<1>(g[1]);
  r[4] = even_at_two - doubled<1>(g[1]);
  r[5] = g[2] * hn::Set(Words(), 6);
}

HWY_INLINE void input_1d(const Word (&d)[6], Word (&r)[6]) {
  const Word even_at_one = d[4] - doubled<2>(d[2]);
  const Word odd_at_one = d[3] - doubled<2>(d[1]);
  const Word even_at_two = d[4] - d[2];
  const Word odd_at_two = d[3] - d[1];
  r[0] = doubled<2>(d[0] - d[2]) + even_at_two;
  r[1] = even_at_one + odd_at_one;
  r[2] = even_at_one - odd_at_one;
  r[3] = even_at_two + doubled<1>(odd_at_two);
  r[4] = even_at_two - doubled<1>(odd_at_two);
  r[5] = d[5] - d[3] - doubled<2>(odd_at_two);
}

HWY_INLINE void output_1d(const Sum (&p)[6], Sum (&r)[4]) {
  const Sum even_at_one = p[1] + p[2];
  const Sum odd_at_one = p[1] - p[2];
  const Sum even_at_two = p[3] + p[4];
  const Sum odd_at_two = doubled<1>(p[3] - p[4]);
  r[0] = p[0] + even_at_one + even_at_two;
  r[1] = odd_at_one + odd_at_two;
  r[2] = even_at_one + doubled<2>(even_at_two);
  r[3] = odd_at_one + doubled<2>(odd_at_two + p[5]);
}

template <int Size>
HWY_INLINE Sum unscale(Sum scaled) {
  constexpr std::int32_t inverse_of_nine = 0x38E38E39;
  if constexpr (Size == 2) return hn::ShiftRight<2>(scaled);
  return hn::ShiftRight<6>(scaled * hn::Set(Integers(), inverse_of_nine));
}

template <int Size>
void transform_filters_for(const std::int16_t* filters, Index count, std::int16_t* result) {
  constexpr int span = Size + 2;
  for (Index i = 0; i < count; i += 2 * lanes) {
    transform_2d<Word, 3, span, filter_1d>(
        [&](int y, int x)
            HWY_ATTR { return hn::LoadU(Words(), filters + (y * 3 + x) * count + i); },
        [&](int y, int x, Word value)
            HWY_ATTR { hn::StoreU(value, Words(), result + (y * span + x) * count + i); });
  }
}

template <int Size>
void transform_input_tile(const Run& corner, const Int8View& input, const std::uint8_t* padding,
                          std::int16_t* result, Index point_stride) {
  constexpr int span = Size + 2;
  const std::uint8_t* sources[span][span];
  point_at_patch(corner, input, padding, sources);
  const hn::Rebind<std::uint8_t, Words> bytes;
  const Index channels = input.dims.c;
  for (Index c = 0; c < channels; c += 2 * lanes) {
    std::int16_t* to = result + c;
    transform_2d<Word, span, span, input_1d>(
        [&](int y, int x)
            HWY_ATTR { return hn::PromoteTo(Words(), hn::LoadU(bytes, sources[y][x] + c)); },
        [&](int, int, Word value) HWY_ATTR {
          hn::StoreU(value, Words(), to);
          to += point_stride;
        });
  }
}

/// The sums of a few tiles that lie side by side, as [row][pixel][channel].
struct Strip {
  static constexpr Index pixels = 16;
  static constexpr Index channels = 4 * lanes;
  HWY_ALIGN std::int32_t sums[4][pixels][channels];
};

template <int Size>
void transform_output_tile(const std::int32_t* products, Index point_stride,
                           const std::int32_t* offsets, Index channels, Strip& strip,
                           Index column) {
  constexpr int span = Size + 2;
  for (Index c = 0; c < channels; c += lanes) {
    const Sum offset = hn::LoadU(Integers(), offsets + c);
    transform_2d<Sum, span, Size, output_1d>(
        [&](int y, int x) HWY_ATTR {
          return hn::LoadU(Integers(), products + (y * span + x) * point_stride + c);
        },
        [&](int y, int x, Sum value) HWY_ATTR {
          hn::StoreU(unscale<Size>(value) + offset, Integers(), &strip.sums[y][column + x][c]);
        });
  }
}

}  // namespace

void transform_filters(Index tile_size, const std::int16_t* filters, Index count,
                       std::int16_t* result) {
  (tile_size == 4 ? transform_filters_for<4> : transform_filters_for<2>)(filters, count, result);
}

void transform_inputs(const Tiling& tiling, Range tiles, const Int8View& input,
                      const Window& window, const std::uint8_t* padding,
                      const TransformedTiles<std::int16_t>& result) {
  const auto transform = tiling.size == 4 ? transform_input_tile<4> : transform_input_tile<2>;
  transform_each_input(tiling, tiles, window, result, [&](const Run& corner, std::int16_t* to) {
    transform(corner, input, padding, to, result.point_stride);
  });
}

void transform_outputs(Isa isa, const Tiling& tiling, Range tiles,
                       const TransformedTiles<std::int32_t>& products, Range channels,
                       const std::int32_t* offsets, const Requantization& requantization) {
  const auto transform = tiling.size == 4 ? transform_output_tile<4> : transform_output_tile<2>;
  const Dims& output = requantization.dims();
  const std::int32_t* from = products.data;
  Strip strip;
  while (tiles.size() > 0) {
    const Run run = take_run(tiles, tiling.grid);
    const Range rows{run.y * tiling.size, std::min((run.y + 1) * tiling.size, output.h)};
    const Index right = std::min((run.x + run.count) * tiling.size, output.w);
    for (Index left = run.x * tiling.size; left < right; left += Strip::pixels) {
      const Index width = std::min(Strip::pixels, right - left);
      for (Index x = 0; x < width; x += tiling.size, from += products.tile_stride) {
        transform(from, products.point_stride, offsets + channels.begin, channels.size(), strip, x);
      }
      for (Index y = rows.begin; y < rows.end; ++y) {
        const Index first = (run.n * output.h + y) * output.w + left;
        const Sums<std::int32_t> sums{
            strip.sums[y - rows.begin][0], Strip::channels, {first, first + width}, channels};
        cpu::requantize(isa, sums, requantization);
      }
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void transform_filters(Isa isa, Index tile_size, const std::int16_t* filters, Index count,
                       std::int16_t* result) {
  FERRY_FOR_ISA(isa, transform_filters)(tile_size, filters, count, result);
}

void transform_inputs(Isa isa, const Tiling& tiling, Range tiles, const Int8View& input,
                      const Window& window, const std::uint8_t* padding,
                      const TransformedTiles<std::int16_t>& result) {
  FERRY_FOR_ISA(isa, transform_inputs)(tiling, tiles, input, window, padding, result);
}

void transform_outputs(Isa isa, const Tiling& tiling, Range tiles,
                       const TransformedTiles<std::int32_t>& products, Range channels,
                       const std::int32_t* offsets, const Requantization& requantization) {
  FERRY_FOR_ISA(isa, transform_outputs)(isa, tiling, tiles, products, channels, offsets,
                                        requantization);
}

}  // namespace ferry::cpu
#endif
