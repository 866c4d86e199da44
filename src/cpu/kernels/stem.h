// Winograd for the 7x7 convolution of stride 2 that many networks start with. With each block of
// 2 x 2 pixels taken as one, it is a 4x4 convolution of stride 1, and F(3 x 3, 4 x 4) needs a third
// of the multiplications. Its sums are too short for the matrix product, so it has its own.
#pragma once

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

struct Stem {
  static constexpr Index tile_size = 3;
  static constexpr Index kernel = 4;  ///< In blocks.
  static constexpr Index points = 36;
  static constexpr Index most_inputs = 4;
  static constexpr Index tiles_at_once = 12;

  View padded;  ///< See Layer::prepadding(). It holds the last tiles whole.
  View output;
  const float* weights = nullptr;  ///< From transform_stem_filters(), for each vector of outputs.
  Epilogue epilogue;
};

/// For one vector of outputs, from [taps][depth][lanes]. The depth is a block's pixels by channels.
void transform_stem_filters(Isa isa, const float* filters, Index depth, float* result);

void convolve(Isa isa, const Stem& stem, Range tiles);

}  // namespace ferry::cpu
