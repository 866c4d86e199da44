// The matrix product in integers. Its sums are exact, modulo 2^32, on every instruction set.
#pragma once

#include <span>

#include "cpu/kernels/gemm.h"

namespace ferry::cpu {

/// What the 32-bit elements of A and B hold: neighbours along the depth.
enum class Packing {
  words,  ///< Two int16. Without a dot product, x86's own product of bytes would saturate.
  bytes,  ///< Four bytes, for an Isa with a dot product. Those of B are signed.
  /// Four bytes too, for x86 without one. It adds the products in pairs that saturate at 16 bits,
  /// so B must hold no pair that could_saturate(). Three instructions then do the work of four.
  pairs,
};

constexpr bool could_saturate(int first, int second) {
  return 255 * (std::max(first, 0) + std::max(second, 0)) > INT16_MAX ||
         255 * (std::min(first, 0) + std::min(second, 0)) < INT16_MIN;
}

/// One vector of B's pairs with the weights that had to be left out of it, and zeros for the rest.
struct Remainder {
  std::int32_t depth = 0;
  std::int32_t vector = 0;  ///< Of the panel.
  const std::int32_t* weights = nullptr;
};

constexpr Index group_size(Packing packing) { return packing == Packing::words ? 2 : 4; }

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

/// Adds their products to C, for a product of one tap. They are in the order of their vectors.
void add_remainders(Isa isa, std::span<const Remainder> remainders,
                    const GemmOf<std::int32_t>& gemm);

}  // namespace ferry::cpu
