// The matrix product in integers. Its sums are exact, modulo 2^32, on every instruction set.
#pragma once

#include "cpu/kernels/gemm.h"

namespace ferry::cpu {

/// What the 32-bit elements of A and B hold: neighbours along the depth.
enum class Packing {
  words,  ///< Two int16. Without a dot product, x86's own product of bytes would saturate.
  bytes,  ///< Four bytes, for an Isa with a dot product. Those of B are signed.
};

constexpr Index group_size(Packing packing) { return packing == Packing::bytes ? 4 : 2; }

#ifdef __aarch64__
/// What is taken from each byte of A. NEON's dot product wants both operands signed.
constexpr int dot_product_offset = 128;

/// Where a vector of B has word `k` of a column's group. NEON widens half a vector at a time.
constexpr Index word_position(Index column, Index k) { return column / 4 * 8 + k * 4 + column % 4; }
#else
constexpr int dot_product_offset = 0;
constexpr Index word_position(Index column, Index k) { return column * 2 + k; }
#endif

void multiply(Isa isa, Packing packing, const GemmOf<std::int32_t>& gemm);

}  // namespace ferry::cpu
