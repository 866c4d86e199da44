// The matrix product under direct convolution, Winograd and Gemm.
#pragma once

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

/// The block of the result that an instruction set keeps in registers.
struct RegisterTile {
  Index lanes = 0;  ///< Floats in a vector.
  Index rows = 0;
  Index vectors = 0;
};

RegisterTile register_tile(Isa isa);

/// C = activation(A B + bias + residual), for one panel of B.
struct Gemm {
  Index rows = 0;
  Index vectors = 0;  ///< The width of B and C; at most that of the register tile.

  /// A row of A is `taps` pieces of `depth` floats, which is how a convolution reads its window
  /// without copying it. Piece t of row r starts at a[t * rows + r] + a_offset.
  Index taps = 1;
  Index depth = 0;
  const float* const* a = nullptr;
  Index a_offset = 0;

  /// [taps * depth][vectors * lanes]. The memory after it is prefetched, so panels should lie in
  /// the order of their use.
  const float* b = nullptr;

  float* c = nullptr;
  Index c_stride = 0;

  const float* bias = nullptr;
  const float* residual = nullptr;  ///< May be `c`.
  Index residual_stride = 0;
  Activation activation;
};

void multiply(Isa isa, const Gemm& gemm);

}  // namespace ferry::cpu
