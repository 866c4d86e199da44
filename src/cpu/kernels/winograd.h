// The transforms of Winograd's convolution.
//
// A tile of m x m outputs is At [ (G g Gt) * (Bt d B) ] A, where g is a 3 x 3 filter, d the
// (m+2) x (m+2) inputs under the tile, and * multiplies point by point. Summed over channels,
// that is one matrix product for each point: 36 multiplications in place of 144 for m = 4.
// A 5 x 5 filter takes 36 in place of 100, and a row or column of 3, 5 or 7 takes 8 in place of 18,
// 20 or 14.
#pragma once

#include <vector>
#include "cpu/kernels/activation.h"

namespace ferry::cpu {

constexpr Window three_by_three{{.kernel = 3}, {.kernel = 3}};

/// An output cut into tiles, numbered like pixels.
struct Tiling {
  Index size = 0;    ///< m
  Index height = 0;  ///< m, or 1 along an axis where the filter has one tap.
  Index width = 0;
  Window window;
  Dims grid;

  Tiling(Index tile_size, const Dims& output, const Window& filter = three_by_three)
      : size(tile_size),
        height(filter.y.kernel > 1 ? size : 1),
        width(filter.x.kernel > 1 ? size : 1),
        window(filter),
        grid{output.n, divide_up(output.h, height), divide_up(output.w, width)} {}

  Index points() const { return (height + window.y.kernel - 1) * (width + window.x.kernel - 1); }
};

/// The sizes of tile that there are float transforms for.
std::vector<Index> tile_sizes_for(const Window& window);

/// Transformed tiles, as [point][tile][channel].
template <typename T>
struct TransformedTiles {
  T* data = nullptr;
  Index point_stride = 0;
  Index tile_stride = 0;
};

/// From [taps][count] to [points][count]. `count` is a whole number of vectors.
void transform_filters(Isa isa, const Tiling& tiling, const float* filters, Index count,
                       float* result);

/// `zeros` is one pixel of zeros, which is read for the padding.
void transform_inputs(Isa isa, const Tiling& tiling, Range tiles, const View& input,
                      const float* zeros, const TransformedTiles<float>& result);

/// Writes `channels` of the output. `products` holds only those channels.
void transform_outputs(Isa isa, const Tiling& tiling, Range tiles,
                       const TransformedTiles<float>& products, Range channels,
                       const Epilogue& epilogue, const View& output);

}  // namespace ferry::cpu
