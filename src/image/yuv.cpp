#include "image/yuv.h"

#include <algorithm>
#include <cmath>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "image/yuv.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::uint8_t> d8;
constexpr hn::Repartition<std::int16_t, decltype(d8)> d16;
using V8 = hn::Vec<decltype(d8)>;
using V16 = hn::Vec<decltype(d16)>;
constexpr int step = d8.MaxLanes();

/// Levels are summed with six fractional bits.
struct Matrix {
  std::int16_t black, luma, red_from_v, green_from_u, green_from_v, blue_from_u;
};

constexpr Matrix matrix_of(double red_share, double blue_share, bool is_full) {
  const double green_share = 1 - red_share - blue_share;
  const auto fixed = [](double value) { return static_cast<std::int16_t>(value); };
  const double chroma = (is_full ? 2 : 2 * 255 / 224.0) * (1 << 13);
  return {fixed(is_full ? 0 : 16),
          fixed((is_full ? 1 : 255 / 219.0) * (1 << 14)),
          fixed(chroma * (1 - red_share)),
          fixed(-chroma * (1 - blue_share) * blue_share / green_share),
          fixed(-chroma * (1 - red_share) * red_share / green_share),
          fixed(chroma * (1 - blue_share))};
}

constexpr Matrix matrices[] = {matrix_of(0.299, 0.114, false), matrix_of(0.2126, 0.0722, false),
                               matrix_of(0.299, 0.114, true), matrix_of(0.2126, 0.0722, true)};

HWY_INLINE V16 low_bytes(V16 words) { return words & hn::Set(d16, 0xff); }
HWY_INLINE V16 high_bytes(V16 words) { return low_bytes(hn::ShiftRight<8>(words)); }
HWY_INLINE V16 times(V16 values, std::int16_t factor) {
  return hn::MulFixedPoint15(values, hn::Set(d16, factor));
}

/// A 16-bit lane holds two neighbouring pixels, which share their U and V.
HWY_INLINE void convert(const Matrix& matrix, V8 luma, V16 u, V16 v, std::uint8_t* rgb) {
  const auto centred = [](V16 level)
                           HWY_ATTR { return hn::ShiftLeft<8>(level - hn::Set(d16, 128)); };
  const auto scaled = [&](V16 level) HWY_ATTR {
    return times(hn::ShiftLeft<7>(level), matrix.luma) + hn::Set(d16, 32);
  };
  const V16 both = hn::BitCast(d16, hn::SaturatedSub(luma, hn::Set(d8, matrix.black)));
  const V16 even = scaled(low_bytes(both));
  const V16 odd = scaled(high_bytes(both));
  const auto channel = [&](V16 tint) HWY_ATTR {
    const auto level = [&](V16 grey) HWY_ATTR {
      return hn::Clamp(hn::ShiftRight<6>(hn::SaturatedAdd(grey, tint)), hn::Zero(d16),
                       hn::Set(d16, 255));
    };
    return hn::BitCast(d8, level(even) | hn::ShiftLeft<8>(level(odd)));
  };
  hn::StoreInterleaved3(
      channel(times(centred(v), matrix.red_from_v)),
      channel(times(centred(u), matrix.green_from_u) + times(centred(v), matrix.green_from_v)),
      channel(times(centred(u), matrix.blue_from_u)), d8, rgb);
}

/// `count` pixels, a multiple of `step`, from up to three planes.
void convert_run(const ImageView& frame, const std::uint8_t* const (&planes)[3], int count,
                 std::uint8_t* rgb) {
  const Matrix matrix = matrices[static_cast<int>(frame.matrix) - 1];
  const PixelFormat format = frame.format;
  const hn::Rebind<std::uint8_t, decltype(d16)> narrow;
  for (int x = 0; x < count; x += step) {
    V8 luma, chroma;
    if (format == PixelFormat::yuyv) {
      hn::LoadInterleaved2(d8, planes[0] + 2 * x, luma, chroma);
    } else {
      luma = hn::LoadU(d8, planes[0] + x);
      chroma = format != PixelFormat::i420
                   ? hn::LoadU(d8, planes[1] + x)
                   : hn::BitCast(d8, hn::PromoteTo(d16, hn::LoadU(narrow, planes[1] + x / 2)) |
                                         hn::ShiftLeft<8>(hn::PromoteTo(
                                             d16, hn::LoadU(narrow, planes[2] + x / 2))));
    }
    const V16 first = low_bytes(hn::BitCast(d16, chroma));
    const V16 second = high_bytes(hn::BitCast(d16, chroma));
    const bool has_v_first = format == PixelFormat::nv21;
    convert(matrix, luma, has_v_first ? second : first, has_v_first ? first : second, rgb + 3 * x);
  }
}

}  // namespace

void convert_yuv_row(const ImageView& frame, int y, std::uint8_t* rgb) {
  const bool is_packed = frame.format == PixelFormat::yuyv;
  const bool has_three = frame.format == PixelFormat::i420;
  const std::size_t chroma_row = y / 2 * frame.chroma_stride;
  const std::uint8_t* const planes[3] = {frame.pixels + y * frame.stride,
                                         is_packed ? nullptr : frame.chroma + chroma_row,
                                         has_three ? frame.second_chroma + chroma_row : nullptr};
  const int whole = frame.width / step * step;
  convert_run(frame, planes, whole, rgb);
  const int rest = frame.width - whole;
  if (rest == 0) return;

  // Through copies, so that nothing is read past the caller's row.
  std::uint8_t tails[3][2 * step] = {}, converted[3 * step];
  const int pairs = (rest + 1) / 2;
  std::copy_n(planes[0] + (is_packed ? 2 : 1) * whole, is_packed ? 4 * pairs : rest, tails[0]);
  for (int i = 1; i < 3 && planes[i] != nullptr; ++i)
    std::copy_n(planes[i] + (has_three ? whole / 2 : whole), has_three ? pairs : 2 * pairs,
                tails[i]);
  convert_run(frame, {tails[0], tails[1], tails[2]}, step, converted);
  std::copy_n(converted, 3 * rest, rgb + 3 * whole);
}

}  // namespace ferry::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry {

void yuv_row_to_rgb(Isa isa, const ImageView& frame, int y, std::uint8_t* rgb) {
  FERRY_FOR_ISA(isa, convert_yuv_row)(frame, y, rgb);
}

}  // namespace ferry
#endif
