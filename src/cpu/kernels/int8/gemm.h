// GEMM in integers. Its sums are exact, modulo 2^32, on every instruction set.
#pragma once

#include <span>

#include "cpu/kernels/gemm_table.h"

namespace ferry::cpu {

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

#ifdef __aarch64__
/// What is taken from each byte of A. NEON's dot product wants both operands signed.
constexpr int dot_product_offset = 128;

/// Where a vector of B has word `k` of a column's group. NEON widens half a vector at a time.
constexpr Index word_position(Index column, Index k) { return column / 4 * 8 + k * 4 + column % 4; }
#else
constexpr int dot_product_offset = 0;
constexpr Index word_position(Index column, Index k) { return column * 2 + k; }
#endif

/// Adds their products to C, for a product of one tap. They are in the order of their vectors.
void add_remainders(Isa isa, std::span<const Remainder> remainders, const Int8Gemm& gemm);

}  // namespace ferry::cpu
