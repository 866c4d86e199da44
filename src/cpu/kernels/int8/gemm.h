// GEMM in integers. Its sums are exact, modulo 2^32, on every instruction set.
#pragma once

#include <span>

#include "cpu/kernels/gemm_table.h"

namespace ferry::cpu {

constexpr bool could_saturate(int first, int second) {
  return 255 * (std::max(first, 0) + std::max(second, 0)) > INT16_MAX ||
         255 * (std::min(first, 0) + std::min(second, 0)) < INT16_MIN;
}

/// One vector of the weights taken out of B to avoid saturation, with zeros elsewhere.
struct Remainder {
  std::int32_t depth = 0;
  std::int32_t vector = 0;  ///< Of the panel.
  const std::int32_t* weights = nullptr;
};

#ifdef __aarch64__
/// Subtracted from each byte of A, since NEON's SDOT needs both operands signed.
constexpr int dot_product_offset = 128;

/// The position of a column's `k`th int16 in a vector of B. NEON widens half a vector at a time.
constexpr Index word_position(Index column, Index k) { return column / 4 * 8 + k * 4 + column % 4; }
#else
constexpr int dot_product_offset = 0;
constexpr Index word_position(Index column, Index k) { return column * 2 + k; }
#endif

/// Adds the remainders' products to C. They must be sorted by `vector`, and the GEMM have one tap.
void add_remainders(Isa isa, std::span<const Remainder> remainders, const Int8Gemm& gemm);

}  // namespace ferry::cpu
