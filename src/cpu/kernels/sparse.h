// The matrix product for an A that is largely zeros, as a ReLU leaves it.
//
// It takes one row at a time, and only its other elements. Each product then needs a load of its
// own, but a core loads from L1 about as fast as it multiplies. The terms are summed in the order
// of the dense GEMM, so the results are equal, and either can be chosen once the data is known.
#pragma once

#include "cpu/kernels/gemm_table.h"

namespace ferry::cpu {

/// A bit for each of 64 neighbouring elements, set unless the element is zero.
using Marks = std::uint64_t;
constexpr Index marked_elements = 64;

/// Of C, that the product keeps in registers.
constexpr Index most_sparse_vectors = 8;

/// Fills in [taps][depth / 64][rows], and returns how many elements are not zero. A's offset is 0.
Index mark_nonzeros(Isa isa, const Gemm& gemm, Marks* marks);

struct SparseGemm {
  Gemm gemm;  ///< With the first panel.
  /// All of one width. They lie side by side in C, and one after the other in B.
  Index panels = 1;
  const Marks* marks = nullptr;
  float* sums = nullptr;  ///< Room for `most_sparse_vectors` for each row.
};

/// Its time as a share of the plain product's, where `density` of the elements are not zero. It is
/// fitted on a Zen 4, and errs towards the plain product on other cores.
double sparse_share_of_time(const CpuInfo& cpu, bool bf16, Index vectors, double density);

}  // namespace ferry::cpu
