#include "cpu/layers/sparse.h"

namespace ferry::cpu {
namespace {

Index count_alike(std::span<const Panel> panels, const Machine& machine) {
  const Index most = std::min<Index>(std::ssize(panels), panels_at_once(machine));
  Index count = 1;
  while (count < most && panels[count].vectors == panels[0].vectors) ++count;
  return count;
}

double share_of_time(std::span<const Panel> panels, bool bf16, double density,
                     const Machine& machine) {
  return sparse_share_of_time(machine.cpu, bf16, count_alike(panels, machine) * panels[0].vectors,
                              density);
}

}  // namespace

double expected_share_of_time(const PackedConvolution& convolution, const Machine& machine) {
  // In trained networks, density falls from about 0.6 in the first layers to 0.15 in the last.
  constexpr double usual_density = 0.3;
  // A bf16 element is a pair, and is skipped only if both halves are zero.
  const double density =
      convolution.is_bf16() ? usual_density * (2 - usual_density) : usual_density;
  // With fewer rows, loading the weights dominates; with fewer outputs, the scan for zeros does.
  const Dims& output = convolution.output.dims;
  const bool is_large = output.pixels() >= 24 && output.c >= 48;
  const bool has_one_group = convolution.panels[0].inputs.size() == convolution.input.dims.c &&
                             convolution.panels.back().inputs.begin == 0;
  if (!convolution.follows_relu || !is_large || !has_one_group) return 1;
  return std::min(1.0, share_of_time(convolution.panels, convolution.is_bf16(), density, machine));
}

bool may_skip_zeros(const PackedConvolution& convolution, const Machine& machine) {
  return expected_share_of_time(convolution, machine) < 1;
}

ZeroSkipper::ZeroSkipper(const PackedConvolution& convolution, const Machine& machine)
    : machine_(machine),
      kernel_(convolution.kernel),
      taps_(convolution.window.taps()),
      depth_(divide_up(convolution.input.dims.c, kernel_->kr())),
      skipped_flops_(machine.is_profiled ? std::make_shared<std::atomic<double>>() : nullptr) {}

Index ZeroSkipper::sums_bytes(Index rows) const {
  return rows * most_sparse_vectors * machine_.tile.lanes * sizeof(float);
}

Index ZeroSkipper::scratch_bytes(Index rows) const {
  const Index marks = rows * taps_ * divide_up(depth_, marked_elements);
  return sums_bytes(rows) + round_up(marks * sizeof(NonzeroMask), cache_line_bytes);
}

NonzeroMask* ZeroSkipper::marks_in(std::byte* scratch, Index rows) const {
  return reinterpret_cast<NonzeroMask*>(scratch + sums_bytes(rows));
}

double ZeroSkipper::mark(const float* const* pieces, Index rows, std::byte* scratch) const {
  const Gemm gemm{.rows = rows, .taps = taps_, .depth = depth_, .a = pieces};
  return 1.0 * mark_nonzeros(machine_.cpu.isa, gemm, marks_in(scratch, rows)) /
         (rows * taps_ * depth_);
}

Index ZeroSkipper::run(const Gemm& gemm, std::span<const Panel> panels, double density,
                       std::byte* scratch) const {
  if (share_of_time(panels, kernel_->packing == Packing::bf16, density, machine_) >= 1) return 0;
  const Index count = count_alike(panels, machine_);
  const SparseGemm sparse{gemm, count, marks_in(scratch, gemm.rows),
                          reinterpret_cast<float*>(scratch)};
  kernel_->sparse_gemm(sparse);
  if (skipped_flops_) {
    const Index outputs = panels[count - 1].outputs.end - panels[0].outputs.begin;
    *skipped_flops_ += 2 * kernel_->kr() * (1 - density) * gemm.rows * taps_ * depth_ * outputs;
  }
  return count;
}

std::function<double()> ZeroSkipper::counter() const {
  if (!skipped_flops_) return nullptr;
  return [skipped = skipped_flops_] { return skipped->exchange(0); };
}

}  // namespace ferry::cpu
