#include "cpu/kernels/sparse.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/sparse.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/sparse-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

struct F32FmaFromMemory {
  static HWY_INLINE Vector add_from(Vector sum, Vector a, const float* b) {
    return hn::MulAdd(a, load(b), sum);
  }
};

/// Compares bits, since a pair of bfloat16 may read as a float that compares equal to zero.
HWY_INLINE NonzeroMask marks_of(const float* elements, Index count) {
  const hn::RebindToUnsigned<Floats> words;
  NonzeroMask marks = 0;
  FERRY_UNROLL
  for (Index i = 0; i < marked_elements; i += lanes) {
    if (i >= count) break;
    marks |=
        hn::BitsFromMask(words, hn::Eq(hn::BitCast(words, load(elements + i)), hn::Zero(words)))
        << i;
  }
  return ~marks & first_marks(count);
}

}  // namespace

Index mark_nonzeros(const Gemm& gemm, NonzeroMask* marks) {
  const Index words = divide_up(gemm.depth, marked_elements);
  Index count = 0;
  for (Index tap = 0; tap < gemm.taps; ++tap, marks += words * gemm.rows) {
    for (Index row = 0; row < gemm.rows; ++row) {
      const float* piece = gemm.a[tap * gemm.rows + row];
      for (Index word = 0, k = 0; word < words; ++word, k += marked_elements) {
        count += std::popcount(marks[word * gemm.rows + row] = marks_of(piece + k, gemm.depth - k));
      }
    }
  }
  return count;
}

void f32_sparse_gemm(const SparseGemm& sparse) { sparse_gemm_in_slices<F32FmaFromMemory>(sparse); }

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

Index mark_nonzeros(Isa isa, const Gemm& gemm, NonzeroMask* marks) {
  return FERRY_FOR_ISA(isa, mark_nonzeros)(gemm, marks);
}

double sparse_share_of_time(const CpuInfo& cpu, bool bf16, Index vectors, double density) {
  if (!cpu.isa.has(Feature::avx2)) return INFINITY;  // It has not been timed there.
  const bool is_wide = cpu.isa.has(Feature::avx512);
  const double multiplies_per_cycle = is_wide && cpu.splits_avx512 ? 1 : 2;
  // Each nonzero costs a load too. Intel's cores keep up with only one wide vector a cycle.
  const double loading = is_wide && !cpu.is_amd ? vectors : (vectors + 1) / multiplies_per_cycle;
  const double latency = bf16 ? 6 : 4;
  const double for_marks_and_rows = cpu.is_amd ? 0.2 : 0.3;
  return for_marks_and_rows +
         1.1 * density * std::max(latency, loading) * multiplies_per_cycle / vectors;
}

}  // namespace ferry::cpu
#endif
