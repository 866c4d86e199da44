// When direct convolution skips the zeros that a ReLU has left in its input.
#pragma once

#include <atomic>
#include <memory>

#include "cpu/kernels/sparse.h"
#include "cpu/layers/filters.h"

namespace ferry::cpu {

/// How many full-width panels one sparse GEMM takes.
inline Index panels_at_once(const Machine& machine) {
  return most_sparse_vectors / machine.tile.vectors;
}

/// Whether scanning the input for zeros on each run is likely to pay.
bool may_skip_zeros(const PackedConvolution& convolution, const Machine& machine);

/// The expected time of direct convolution, relative to the dense GEMM's.
double expected_share_of_time(const PackedConvolution& convolution, const Machine& machine);

/// Runs the sparse GEMM on one block of rows at a time. All per-block state is in the scratch.
class ZeroSkipper {
 public:
  ZeroSkipper(const PackedConvolution& convolution, const Machine& machine);

  Index scratch_bytes(Index rows) const;

  /// `pieces` is the GEMM's indirection buffer. Returns the share of nonzeros.
  double mark(const float* const* pieces, Index rows, std::byte* scratch) const;

  /// Computes `gemm`, which is for the first panel, along with following panels of the same width.
  /// Returns how many panels it did: 0 if the dense GEMM would be faster.
  Index run(const Gemm& gemm, std::span<const Panel> panels, double density,
            std::byte* scratch) const;

  /// For Job::take_skipped_flops.
  std::function<double()> counter() const;

 private:
  Index sums_bytes(Index rows) const;
  NonzeroMask* marks_in(std::byte* scratch, Index rows) const;

  Machine machine_;
  const GemmKernel* kernel_;
  Index taps_;
  Index depth_;
  std::shared_ptr<std::atomic<double>> skipped_flops_;  ///< Only for a profile.
};

}  // namespace ferry::cpu
