// GEMM for a sparse A, such as a ReLU's output.
//
// It takes one row at a time, and only its nonzero elements. Each multiply then needs its own load,
// but a core loads from L1 about as fast as it multiplies. Terms are summed in the dense GEMM's
// order, so the results are identical and either kernel can be chosen at run time.
#pragma once

#include "cpu/kernels/gemm_table.h"

namespace ferry::cpu {

/// A bitmask of the nonzeros among 64 consecutive elements.
using NonzeroMask = std::uint64_t;
constexpr Index marked_elements = 64;

/// The most vectors of C that the sparse microkernel keeps in registers.
constexpr Index most_sparse_vectors = 8;

/// Fills `marks` as [taps][depth / 64][rows], and counts the nonzeros. It ignores `a_offset`.
Index mark_nonzeros(Isa isa, const Gemm& gemm, NonzeroMask* marks);

struct SparseGemm {
  Gemm gemm;  ///< For the first panel.
  /// All of one width, adjacent in C and consecutive in B.
  Index panels = 1;
  const NonzeroMask* marks = nullptr;
  float* sums = nullptr;  ///< Room for `most_sparse_vectors` for each row.
};

/// The sparse GEMM's time relative to the dense one's, where `density` is the share of nonzeros.
/// Fitted on a Zen 4; on other cores it errs towards the dense GEMM.
double sparse_share_of_time(const CpuInfo& cpu, bool bf16, Index vectors, double density);

}  // namespace ferry::cpu
