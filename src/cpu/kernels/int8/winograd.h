// Winograd's transforms in integers, with no rounding at all; ../winograd.h has the algebra.
//
// G is scaled until it is whole, so the result comes out 4 times too large for m = 2 and 576 times
// for m = 4. Inputs and filters then fit in 16 bits. The 32-bit sums overflow, but all arithmetic
// is modulo 2^32, where the 9 in 576 has an inverse. That leaves the result times 4 or 64, and a
// shift recovers it if it is below largest_sum().
#pragma once

#include "cpu/kernels/int8/convert.h"
#include "cpu/kernels/winograd.h"

namespace ferry::cpu {

constexpr std::int64_t largest_sum(Index tile_size) {
  return (1 << (tile_size == 4 ? 25 : 29)) - 1;
}

/// The largest weight magnitude whose transform fits in int16.
constexpr int largest_weight(Index tile_size) { return 32767 / (tile_size == 4 ? 12 * 12 : 3 * 3); }

/// From [9][count] to [points][count]. `count` is a whole number of vectors.
void transform_filters(Isa isa, Index tile_size, const std::int16_t* filters, Index count,
                       std::int16_t* result);

/// `padding` is one pixel filled with the zero point. Each tile gets whole vectors of int16.
void transform_inputs(Isa isa, const Tiling& tiling, Range tiles, const Int8View& input,
                      const Window& window, const std::uint8_t* padding,
                      const TransformedTiles<std::int16_t>& result);

/// Adds the per-channel `offsets` and requantizes `channels` of the output. `products` holds only
/// those channels, at most nr of them.
void transform_outputs(Isa isa, const Tiling& tiling, Range tiles,
                       const TransformedTiles<std::int32_t>& products, Range channels,
                       const std::int32_t* offsets, const Requantization& requantization);

}  // namespace ferry::cpu
