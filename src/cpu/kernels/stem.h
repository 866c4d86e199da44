// Winograd for the 7x7 stride-2 convolution that many networks start with. After a 2x2
// space-to-depth it is a 4x4 convolution of stride 1, and F(3x3, 4x4) needs a third of the
// multiplications. K is too short for the shared GEMM, so it has its own microkernel.
#pragma once

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

struct Stem {
  static constexpr Index tile_size = 3;
  static constexpr Index kernel = 4;  ///< In 2x2 blocks.
  static constexpr Index points = 36;
  static constexpr Index most_inputs = 4;
  static constexpr Index tiles_at_once = 12;

  View padded;  ///< See Layer::prepadding(). It is padded to whole tiles.
  View output;
  const float* weights = nullptr;  ///< From transform_stem_filters(), for each vector of outputs.
  Epilogue epilogue;
};

/// For one vector of outputs, from [taps][depth][lanes], where depth is 4 pixels x input channels.
void transform_stem_filters(Isa isa, const float* filters, Index depth, float* result);

void convolve(Isa isa, const Stem& stem, Range tiles);

}  // namespace ferry::cpu
