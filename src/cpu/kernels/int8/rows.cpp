#include "cpu/kernels/int8/rows.h"

#include <cmath>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector load_scaled(const float* from, const float* factors, Index c) {
  return factors != nullptr ? load(from + c) * load(factors + c) : load(from + c);
}

}  // namespace

Extremes find_extremes(const float* from, const float* factors, Index count) {
  const Vector first = hn::BroadcastLane<0>(load_scaled(from, factors, 0));
  Vector low = first;
  Vector high = first;
  const auto at = [&](Index c) HWY_ATTR { return load_scaled(from, factors, c); };
  Index c = 0;
  for (; c + 2 * lanes <= count; c += 2 * lanes) {
    const Vector even = at(c);
    const Vector odd = at(c + lanes);
    low = hn::Min(low, hn::Min(even, odd));
    high = hn::Max(high, hn::Max(even, odd));
  }
  for (; c < count; c += lanes) {
    const Vector rest = hn::IfThenElse(hn::FirstN(Floats(), count - c), at(c), first);
    low = hn::Min(low, rest);
    high = hn::Max(high, rest);
  }
  return {hn::ReduceMin(Floats(), low), hn::ReduceMax(Floats(), high)};
}

void quantize_by_row(const View input, const float* factors, const ViewOf<std::uint8_t> output,
                     Range pixels) {
  const Index depth = input.dims.c;
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const float* from = input.pixel(pixel);
    std::uint8_t* to = output.pixel(pixel);
    const Extremes extremes = find_extremes(from, factors, depth);
    const Quantization grid =
        dynamic_quantization({extremes.low, std::max(extremes.high, least_row_range)});
    grid_at(grids_of(output, depth), pixel) = row_grid_of(grid);
    const Packer<Floats> pack(grid, {});
    const Vector inverse = splat(1 / grid.scale);
    const auto steps = [&](Index c) HWY_ATTR { return load_scaled(from, factors, c) * inverse; };
    Index c = 0;
    for (; c + 3 * lanes < depth; c += 4 * lanes) {
      store_packed<4>(pack(steps(c), steps(c + lanes), steps(c + 2 * lanes), steps(c + 3 * lanes)),
                      to + c);
    }
    for (; c < depth; c += lanes) {
      const Vector rest = steps(c);
      store_packed<1>(pack(rest, rest, rest, rest), to + c);
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

Extremes find_extremes(Isa isa, const float* from, const float* factors, Index count) {
  return FERRY_FOR_ISA(isa, find_extremes)(from, factors, count);
}

void quantize_by_row(Isa isa, const View& input, const float* factors,
                     const ViewOf<std::uint8_t>& output, Range pixels) {
  FERRY_FOR_ISA(isa, quantize_by_row)(input, factors, output, pixels);
}

Quantization dynamic_quantization(Extremes extremes) {
  const float low = std::min(extremes.low, 0.0F);
  const float high = std::max(extremes.high, 0.0F);
  const float scale = high == low ? 1 : (high - low) / 255;
  const float zero = std::nearbyint(-low / scale);
  return {scale, zero > 0 ? static_cast<int>(std::min(zero, 255.0F)) : 0};
}

}  // namespace ferry::cpu
#endif
