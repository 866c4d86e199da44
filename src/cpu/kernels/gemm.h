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

/// C = activation(A B + bias + residual), for one panel of B. An element has 32 bits: a float, or
/// a group of narrower integers (see int8/gemm.h).
template <typename T>
struct GemmOf {
  Index rows = 0;
  Index vectors = 0;  ///< The width of B and C; at most that of the register tile.

  /// A row of A is `taps` pieces of `depth` elements, which is how a convolution reads its window
  /// without copying it. Piece t of row r starts at a[t * rows + r] + a_offset.
  Index taps = 1;
  Index depth = 0;
  const T* const* a = nullptr;
  Index a_offset = 0;

  /// [taps * depth][vectors * lanes]. The memory after it is prefetched, so panels should lie in
  /// the order of their use.
  const T* b = nullptr;

  T* c = nullptr;
  Index c_stride = 0;

  const T* bias = nullptr;
  const T* residual = nullptr;  ///< May be `c`.
  Index residual_stride = 0;
  Activation activation;  ///< For floats only.

  /// The depth is cut into blocks that suit this many rows, which decides how floats round. So it
  /// must not depend on how the rows were shared among threads. 0 is `rows`.
  Index usual_rows = 0;
};

using Gemm = GemmOf<float>;

void multiply(Isa isa, const Gemm& gemm);

}  // namespace ferry::cpu
