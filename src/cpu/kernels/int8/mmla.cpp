// The int8 GEMM for ARM's i8mm. Each accumulator holds two columns of two rows, so it has a
// register tile of its own.
#include "os/simd.h"

#ifdef __aarch64__
#include "cpu/kernels/gemm-inl.h"

namespace ferry::cpu::HWY_NAMESPACE {
namespace {

/// The GEMM has one tap. An odd last row is computed twice.
template <int Pairs, int Vectors>
HWY_NOINLINE void mmla_ukernel(const Int8Gemm& gemm, Index row, Index rows) {
  const std::int32_t* a[2 * Pairs];
  FERRY_UNROLL
  for (int r = 0; r < 2 * Pairs; ++r)
    a[r] = gemm.a[row + std::min<Index>(r, rows - 1)] + gemm.a_offset;
  int32x4_t sums[Pairs][2 * Vectors];
  FERRY_UNROLL
  for (int i = 0; i < Pairs * 2 * Vectors; ++i) sums[i % Pairs][i / Pairs] = vdupq_n_s32(0);

  const std::int32_t* b = gemm.b;
  for (Index k = 0; k < gemm.depth; k += 2) {
    int32x4_t pairs[Pairs];
    FERRY_UNROLL
    for (int p = 0; p < Pairs; ++p)
      pairs[p] = vcombine_s32(vld1_s32(a[2 * p] + k), vld1_s32(a[2 * p + 1] + k));
    FERRY_UNROLL
    for (int column = 0; column < 2 * Vectors; ++column, b += lanes) {
      const int32x4_t weights = vld1q_s32(b);
      FERRY_UNROLL
      for (int p = 0; p < Pairs; ++p) {
        asm volatile(".arch armv8.2-a+dotprod+i8mm\n\tusmmla %0.4s, %1.16b, %2.16b"
                     : "+w"(sums[p][column])
                     : "w"(pairs[p]), "w"(weights));
      }
    }
  }

  FERRY_UNROLL
  for (int r = 0; r < 2 * Pairs; ++r) {
    if (r >= rows) continue;
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const int32x4_t left = sums[r / 2][2 * v];
      const int32x4_t right = sums[r / 2][2 * v + 1];
      int32x4_t sum = r % 2 == 0 ? vcombine_s32(vget_low_s32(left), vget_low_s32(right))
                                 : vcombine_s32(vget_high_s32(left), vget_high_s32(right));
      if (gemm.bias != nullptr) sum += vld1q_s32(gemm.bias + v * lanes);
      if (gemm.residual != nullptr)
        sum += vld1q_s32(gemm.residual + (row + r) * gemm.residual_stride + v * lanes);
      vst1q_s32(gemm.c + (row + r) * gemm.c_stride + v * lanes, sum);
    }
  }
}

constexpr int most_pairs = mr / 2;

template <int... Indices>
constexpr auto list_mmla_ukernels(std::integer_sequence<int, Indices...>) {
  return std::array{mmla_ukernel<Indices % most_pairs + 1, Indices / most_pairs + 1>...};
}

}  // namespace

void i8_gemm_mmla(const Int8Gemm& gemm) {
  static constexpr auto ukernels =
      list_mmla_ukernels(std::make_integer_sequence<int, most_pairs * tile_vectors>());
  for_each_block(gemm, [](const Int8Gemm& block) {
    for (Index row = 0; row < block.rows; row += mr) {
      const Index rows = std::min<Index>(mr, block.rows - row);
      ukernels[(block.vectors - 1) * most_pairs + (rows - 1) / 2](block, row, rows);
    }
  });
}

}  // namespace ferry::cpu::HWY_NAMESPACE
#endif
