// The transforms of Winograd's F(m x m, 3 x 3), for m of 2 and 4.
//
// A tile of m x m outputs is At [ (G g Gt) * (Bt d B) ] A, where g is a 3 x 3 filter, d the
// (m+2) x (m+2) inputs under the tile, and * multiplies point by point. Summed over channels,
// that is one matrix product for each point: 36 multiplications in place of 144 for m = 4.
#pragma once

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

/// An output cut into square tiles, numbered like pixels.
struct Tiling {
  Index size = 0;  ///< m
  Dims grid;

  Tiling(Index tile_size, const Dims& output)
      : size(tile_size), grid{output.n, divide_up(output.h, size), divide_up(output.w, size)} {}

  Index points() const { return (size + 2) * (size + 2); }
};

/// Transformed tiles, as [point][tile][channel].
template <typename T>
struct TransformedTiles {
  T* data = nullptr;
  Index point_stride = 0;
  Index tile_stride = 0;
};

/// From [9][count] to [points][count]. `count` is a whole number of vectors.
void transform_filters(Isa isa, Index tile_size, const float* filters, Index count, float* result);

/// `zeros` is one pixel of zeros, which is read for the padding.
void transform_inputs(Isa isa, const Tiling& tiling, Range tiles, const View& input,
                      const Window& window, const float* zeros,
                      const TransformedTiles<float>& result);

/// Writes `channels` of the output. `products` holds only those channels.
void transform_outputs(Isa isa, const Tiling& tiling, Range tiles,
                       const TransformedTiles<float>& products, Range channels,
                       const Epilogue& epilogue, const View& output);

}  // namespace ferry::cpu
