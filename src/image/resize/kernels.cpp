#include "image/resize/kernels.h"

#include <algorithm>
#include <array>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "image/resize/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Interleaving, shuffling and ReorderDemote2To all work within 128-bit blocks, so every loop here
// can be read as if a vector were 16 bytes.
constexpr hn::ScalableTag<std::uint8_t> d8;
constexpr hn::ScalableTag<std::int16_t> d16;
constexpr hn::ScalableTag<std::int32_t> d32;
using V8 = hn::Vec<decltype(d8)>;
using V16 = hn::Vec<decltype(d16)>;
using V32 = hn::Vec<decltype(d32)>;
constexpr std::uint8_t zero = 0x80;  // In a shuffle.

template <typename D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const std::uint8_t* const* rows, std::size_t offset) {
  if constexpr (D().MaxBlocks() == 1) {
    return hn::LoadU(d, rows[0] + offset);
  } else {
    constexpr hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, rows + half.MaxBlocks(), offset),
                       load_blocks(half, rows, offset));
  }
}

template <typename D>
HWY_INLINE void store_blocks(hn::Vec<D> v, D d, std::uint8_t* const* rows, std::size_t offset) {
  if constexpr (D().MaxBlocks() == 1) {
    hn::StoreU(v, d, rows[0] + offset);
  } else {
    constexpr hn::Half<D> half;
    store_blocks(hn::LowerHalf(half, v), half, rows, offset);
    store_blocks(hn::UpperHalf(half, v), half, rows + half.MaxBlocks(), offset);
  }
}

/// The two pixels from byte `At` on, as 16-bit numbers: r0 r1 g0 g1 b0 b1, and two that are unused.
template <int At>
HWY_INLINE V8 pair_channels(V8 bytes) {
  if constexpr (HWY_TARGET == HWY_SSE2) {  // It has no byte shuffle.
    const V8 pairs = hn::InterleaveLower(d8, hn::ShiftRightBytes<At>(d8, bytes),
                                         hn::ShiftRightBytes<At + 3>(d8, bytes));
    return hn::InterleaveLower(d8, pairs, hn::Zero(d8));
  } else {
    return hn::TableLookupBytesOr0(
        bytes, hn::Dup128VecFromValues(d8, At, zero, At + 3, zero, At + 1, zero, At + 4, zero,
                                       At + 2, zero, At + 5, zero, zero, zero, zero, zero));
  }
}

/// Moves the six bytes that start at byte 8 up against the first six.
HWY_INLINE V8 join_halves(V8 bytes) {
  const V16 first_six = hn::Dup128VecFromValues(d16, -1, -1, -1, 0, 0, 0, 0, 0);
  return hn::BitwiseIfThenElse(hn::BitCast(d8, first_six), bytes,
                               hn::ShiftRightBytes<2>(d8, bytes));
}

/// Drops every fourth byte.
HWY_INLINE V8 join_pixels(V8 bytes) {
  const V8 first_three = hn::BitCast(d8, hn::Dup128VecFromValues(d32, 0xffffff, 0, 0xffffff, 0));
  return join_halves(hn::BitwiseIfThenElse(first_three, bytes, hn::ShiftRightBytes<1>(d8, bytes)));
}

HWY_INLINE V32 weigh_pairs(V8 pairs, std::uint32_t weights) {
  return hn::WidenMulPairwiseAdd(
      d32, hn::BitCast(d16, pairs),
      hn::BitCast(d16, hn::Set(d32, static_cast<std::int32_t>(weights))));
}

/// A sum of pixels times Pillow's weights.
struct Sum {
  HWY_INLINE void add(V8 pairs, PairedTaps::Pair weights) {
    high = hn::Add(high, weigh_pairs(pairs, weights.high));
    low = hn::Add(low, weigh_pairs(pairs, weights.low));
  }
  HWY_INLINE V32 rounded() const {
    return hn::ShiftRight<pillow_places>(hn::Add(hn::ShiftLeft<PairedTaps::low_bits>(high), low));
  }

  V32 high;
  V32 low;
};

HWY_INLINE Sum empty_sum() { return {hn::Zero(d32), hn::Set(d32, 1 << (pillow_places - 1))}; }

HWY_INLINE V8 clamp_to_bytes(V32 a, V32 b, V32 c, V32 d) {
  return hn::ReorderDemote2To(d8, hn::ReorderDemote2To(d16, a, b), hn::ReorderDemote2To(d16, c, d));
}

/// `Pairs` is `taps.pairs_per_pixel`, or 0 for any number. Knowing it unrolls the loop.
template <std::size_t Pairs>
HWY_INLINE void pillow_row(const std::uint8_t* const* from, const PairedTaps& taps,
                           std::uint8_t* const* to) {
  // Copies, since the compiler must assume that storing bytes changes the originals.
  const std::size_t count = Pairs != 0 ? Pairs : taps.pairs_per_pixel;
  const std::span<const int> first = taps.first;
  const PairedTaps::Pair* all_pairs = taps.pairs.data();
  std::array<const std::uint8_t*, d8.MaxBlocks()> rows;
  std::copy_n(from, rows.size(), rows.begin());

  const auto pixel = [&](std::size_t x) HWY_ATTR __attribute__((always_inline)) {
    const PairedTaps::Pair* pairs = all_pairs + x * count;
    Sum sum = empty_sum();
    HWY_UNROLL(4)
    for (std::size_t k = 0; k < count; k += 2) {
      const V8 bytes = load_blocks(d8, rows.data(), 3 * first[x] + 6 * k);
      sum.add(pair_channels<0>(bytes), pairs[k]);
      if (k + 1 < count) sum.add(pair_channels<6>(bytes), pairs[k + 1]);
    }
    return sum.rounded();
  };
  for (std::size_t x = 0; x < first.size(); x += 4) {
    const V8 pixels = clamp_to_bytes(pixel(x), pixel(x + 1), pixel(x + 2), pixel(x + 3));
    store_blocks(join_pixels(pixels), d8, to, 3 * x);
  }
}

void pillow_horizontal(const std::uint8_t* const* from, const PairedTaps& taps,
                       std::uint8_t* const* to) {
  switch (taps.pairs_per_pixel) {
    case 2: return pillow_row<2>(from, taps, to);
    case 3: return pillow_row<3>(from, taps, to);
    case 4: return pillow_row<4>(from, taps, to);
    default: return pillow_row<0>(from, taps, to);
  }
}

void pillow_vertical(const std::uint8_t* const* from, std::span<const PairedTaps::Pair> pairs,
                     std::size_t count, std::uint8_t* to) {
  const V8 zeros = hn::Zero(d8);
  for (std::size_t i = 0; i < count; i += hn::Lanes(d8)) {
    Sum a = empty_sum(), b = a, c = a, d = a;
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      const V8 above = hn::LoadU(d8, from[2 * k] + i);
      const V8 below = hn::LoadU(d8, from[2 * k + 1] + i);
      const V8 lower = hn::InterleaveLower(d8, above, below);
      const V8 upper = hn::InterleaveUpper(d8, above, below);
      a.add(hn::InterleaveLower(d8, lower, zeros), pairs[k]);
      b.add(hn::InterleaveUpper(d8, lower, zeros), pairs[k]);
      c.add(hn::InterleaveLower(d8, upper, zeros), pairs[k]);
      d.add(hn::InterleaveUpper(d8, upper, zeros), pairs[k]);
    }
    hn::StoreU(clamp_to_bytes(a.rounded(), b.rounded(), c.rounded(), d.rounded()), d8, to + i);
  }
}

// OpenCV drops 4 of its 11 fractional bits after the first pass, and all but 2 in each product of
// the second.
HWY_INLINE V32 opencv_pixel(const std::uint8_t* const* from, const PairedTaps& taps,
                            std::size_t x) {
  const V8 pairs = pair_channels<0>(load_blocks(d8, from, 3 * taps.first[x]));
  return hn::ShiftRight<4>(weigh_pairs(pairs, taps.pairs[x].low));
}

void opencv_horizontal(const std::uint8_t* const* from, const PairedTaps& taps,
                       std::uint8_t* const* to) {
  for (std::size_t x = 0; x < taps.first.size(); x += 2) {
    const V16 pixels =
        hn::ReorderDemote2To(d16, opencv_pixel(from, taps, x), opencv_pixel(from, taps, x + 1));
    store_blocks(join_halves(hn::BitCast(d8, pixels)), d8, to, 6 * x);
  }
}

void opencv_vertical(const std::uint8_t* const* from, std::span<const PairedTaps::Pair> pairs,
                     std::size_t count, std::uint8_t* to) {
  const hn::Rebind<std::uint8_t, decltype(d16)> bytes;
  const V16 above_weight = hn::Set(d16, static_cast<std::int16_t>(pairs[0].low & 0xffff));
  const V16 below_weight = hn::Set(d16, static_cast<std::int16_t>(pairs[0].low >> 16));
  for (std::size_t i = 0; i < count; i += hn::Lanes(d16)) {
    const V16 above = hn::MulHigh(hn::BitCast(d16, hn::LoadU(d8, from[0] + 2 * i)), above_weight);
    const V16 below = hn::MulHigh(hn::BitCast(d16, hn::LoadU(d8, from[1] + 2 * i)), below_weight);
    const V16 sum = hn::Add(hn::Add(above, below), hn::Set(d16, 2));
    hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<2>(sum)), bytes, to + i);
  }
}

void add_row(const std::uint8_t* from, float weight, std::size_t count, float* sums) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<std::uint8_t, decltype(d)> bytes;
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto levels = hn::ConvertTo(d, hn::PromoteTo(d32, hn::LoadU(bytes, from + i)));
    hn::StoreU(hn::MulAdd(levels, hn::Set(d, weight), hn::LoadU(d, sums + i)), d, sums + i);
  }
  for (; i < count; ++i) sums[i] += weight * from[i];
}

void filter_sums(const float* sums, const Taps<double>& taps, std::uint8_t* to) {
  const hn::Full128<float> d;
  const hn::Rebind<std::uint8_t, decltype(d)> bytes;
  for (int x = 0; x < taps.size(); ++x) {
    const float* pixel = sums + 3 * (taps.first[x] - taps.first[0]);
    auto sum = hn::Zero(d);
    for (const double weight : taps.weights_of(x)) {
      sum = hn::MulAdd(hn::LoadU(d, pixel), hn::Set(d, static_cast<float>(weight)), sum);
      pixel += 3;
    }
    hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(sum)), bytes, to + 3 * x);
  }
}

}  // namespace

static_assert(d8.MaxBlocks() <= ResizeKernels::most_rows_at_once && d8.MaxBytes() <= row_slack);
constexpr ResizeKernels resize_table = {d8.MaxBlocks(),
                                        {pillow_horizontal, pillow_vertical, 1},
                                        {opencv_horizontal, opencv_vertical, 2},
                                        add_row,
                                        filter_sums};

}  // namespace ferry::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry {

PairedTaps::PairedTaps(const Taps<std::int32_t>& taps)
    : pairs_per_pixel((taps.longest + 1) / 2), first(taps.first) {
  first.resize((first.size() + 3) / 4 * 4);
  pairs.resize(first.size() * pairs_per_pixel);
  for (int pixel = 0; pixel < taps.size(); ++pixel) {
    const auto weights = taps.weights_of(pixel);
    for (std::size_t k = 0; k < weights.size(); ++k) {
      Pair& pair = pairs[pixel * pairs_per_pixel + k / 2];
      const std::size_t shift = k % 2 * 16;
      pair.high |= (weights[k] >> low_bits & 0xffffU) << shift;
      pair.low |= (weights[k] & ((1U << low_bits) - 1)) << shift;
    }
  }
}

std::size_t PairedTaps::reach() const {
  return 3 * std::ranges::max(first) + 6 * (pairs_per_pixel - 1) + 16;
}

const ResizeKernels& resize_kernels(Isa isa) { return FERRY_FOR_ISA(isa, resize_table); }

}  // namespace ferry
#endif
