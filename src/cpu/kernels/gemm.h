// The indirect GEMM behind direct convolution, Winograd, Gemm and attention.
#pragma once

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

/// C = activation(A B + bias + residual), for one panel of B. An element has 32 bits: a float, or
/// a group of narrower numbers (see Packing).
template <typename T>
struct GemmOf {
  Index rows = 0;
  Index vectors = 0;  ///< The width of B and C, in vectors; at most nr / lanes.

  /// `a` is an indirection buffer, so a convolution needs no im2col. A row of A is `taps` pieces of
  /// `depth` elements, and piece t of row r starts at a[t * rows + r] + a_offset.
  Index taps = 1;
  Index depth = 0;
  const T* const* a = nullptr;
  Index a_offset = 0;

  /// [taps * depth][vectors * lanes]. The memory after it is prefetched, so store panels in the
  /// order of their use.
  const T* b = nullptr;
  /// Where `parts` calls in a row share B, each prefetches its own part of what follows.
  Index part = 0;
  Index parts = 1;

  T* c = nullptr;
  Index c_stride = 0;
  /// If C is scratch, the rows that its sums will go to. They are prefetched in its place.
  const T* destination = nullptr;
  Index destination_stride = 0;

  const T* bias = nullptr;
  const T* residual = nullptr;  ///< May be `c`.
  Index residual_stride = 0;
  Activation activation;  ///< For floats only.

  /// The approximate block size along K. It sets the order of summation, and so float rounding.
  Index kc = 512;
};

using Gemm = GemmOf<float>;

/// A GEMM with a short reduction, whose rows of A are evenly spaced. There the indirection buffer
/// and a call for each tile would show in the time. `gemm.a` is not used.
struct StridedGemm {
  static constexpr Index most_taps = 7;

  Gemm gemm;
  const float* a = nullptr;
  Index row_stride = 0;
  Index tap_stride = 0;
};

using Int8Gemm = GemmOf<std::int32_t>;

}  // namespace ferry::cpu
