// When direct convolution skips the zeros that a ReLU has left in its input.
#pragma once

#include <atomic>
#include <memory>

#include "cpu/kernels/sparse.h"
#include "cpu/layers/filters.h"

namespace ferry::cpu {

/// The full panels that one sparse product takes.
inline Index panels_at_once(const Machine& machine) {
  return most_sparse_vectors / machine.tile.vectors;
}

/// Whether it is worth looking for them in each run.
bool may_skip_zeros(const PackedConvolution& convolution, const Machine& machine);

/// What direct convolution is likely to take, against its time if it skipped nothing.
double expected_share_of_time(const PackedConvolution& convolution, const Machine& machine);

/// Works on one block of rows at a time. All that it knows of the block lies in the scratch.
class ZeroSkipper {
 public:
  ZeroSkipper(const PackedConvolution& convolution, const Machine& machine);

  Index scratch_bytes(Index rows) const;

  /// `pieces` are as a Gemm has them. Returns the share of their elements that are not zero.
  double mark(const float* const* pieces, Index rows, std::byte* scratch) const;

  /// Computes `gemm`, which is for the first of the panels, and with it the next ones if they are
  /// as wide. Returns how many it did, which is none if the plain product would be faster.
  Index run(const Gemm& gemm, std::span<const Panel> panels, double density,
            std::byte* scratch) const;

  /// For Job::take_skipped_flops.
  std::function<double()> counter() const;

 private:
  Index sums_bytes(Index rows) const;
  Marks* marks_in(std::byte* scratch, Index rows) const;

  Machine machine_;
  const GemmKernel* kernel_;
  Index taps_;
  Index depth_;
  std::shared_ptr<std::atomic<double>> skipped_flops_;  ///< Only for a profile.
};

}  // namespace ferry::cpu
