#include "cpu/layers/rearrange.h"

#include <numeric>

#include "cpu/kernels/transpose.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// One of the nested loops of a copy. Its steps are in elements.
struct Loop {
  Index size = 1;
  Index from = 0;
  Index to = 0;
};

/// Sorted by output stride, innermost first, with contiguous loops merged.
std::vector<Loop> nest_loops(const StridedView& from, Index from_stride, const StridedView& to,
                             Index to_stride) {
  std::vector<Loop> loops;
  for (std::size_t axis = 0; axis < from.axes().size(); ++axis) {
    Index step = to.step_along(axis)->elements(to_stride);
    for (auto factor = from.axes()[axis].rbegin(); factor != from.axes()[axis].rend(); ++factor) {
      loops.push_back({factor->size, factor->step.elements(from_stride), step});
      step *= factor->size;
    }
  }
  std::ranges::sort(loops, {}, &Loop::to);
  std::vector<Loop> merged;
  for (const Loop& loop : loops) {
    if (!merged.empty() && loop.from == merged.back().from * merged.back().size &&
        loop.to == merged.back().to * merged.back().size) {
      merged.back().size *= loop.size;
    } else {
      merged.push_back(loop);
    }
  }
  return merged;
}

/// Removes and returns the loop with stride 1 on `side`, or else a loop of one iteration.
Loop take_contiguous(std::vector<Loop>& loops, Index Loop::* side) {
  const auto found = std::ranges::find(loops, 1, side);
  if (found == loops.end()) return {};
  const Loop loop = *found;
  loops.erase(found);
  return loop;
}

template <typename T>
Job schedule_copy(const T* from, T* to, std::vector<Loop> loops, Isa isa, int threads) {
  // The two innermost loops are a matrix to transpose, or else `rows` alone is a plain copy.
  const Loop rows = take_contiguous(loops, &Loop::to);
  const Loop columns = rows.from == 1 ? Loop{} : take_contiguous(loops, &Loop::from);
  if (loops.empty()) loops.emplace_back();
  Index count = 1;
  for (const Loop& loop : loops) count *= loop.size;
  const Index wanted = task_count(count * rows.size * columns.size, threads);
  const Split parts(count, wanted);
  // A few large matrices are cut along their longer side.
  const bool cuts_rows = rows.size > columns.size;
  const Loop side = cuts_rows ? rows : columns;
  const Split pieces(side.size, wanted / parts.size(), cache_line_bytes);

  const auto run = [=](Index task, std::byte* /*scratch*/) {
    const Range piece = pieces[task % pieces.size()];
    for (Range part = parts[task / pieces.size()]; part.size() > 0;) {
      const T* source = from + piece.begin * side.from;
      T* target = to + piece.begin * side.to;
      Index rest = part.begin;
      for (const Loop& loop : loops) {
        source += rest % loop.size * loop.from;
        target += rest % loop.size * loop.to;
        rest /= loop.size;
      }
      const Loop& inner = loops[0];
      const Index steps = std::min(part.size(), inner.size - part.begin % inner.size);
      for (Index i = 0; i < steps; ++i) {
        transpose(isa, cuts_rows ? piece.size() : rows.size,
                  cuts_rows ? columns.size : piece.size(), source + i * inner.from, rows.from,
                  target + i * inner.to, columns.to);
      }
      part.begin += steps;
    }
  };
  return {.kernel = "copy", .tasks = parts.size() * pieces.size(), .run = run};
}

}  // namespace

std::optional<Index> Rearrange::channel_slice(const Dims& input) const {
  const bool keeps_pixels = input.pixels() == output_.pixels() && from_.axes() == to_.axes();
  return keeps_pixels && from_.origin().pixels == 0 ? std::optional(from_.origin().channels)
                                                    : std::nullopt;
}

Index Rearrange::pixel_period() const {
  Index period = from_.origin().pixels;
  for (const StridedView::Factors& axis : from_.axes()) {
    for (const StridedView::Factor& factor : axis) period = std::gcd(period, factor.step.pixels);
  }
  return period;
}

Job Rearrange::schedule(const Operands& operands, const Machine& machine, int threads) const {
  if (output_.pixels() * output_.c == 0) return {};
  return operands.visit([&]<typename T>(const auto& inputs, const ViewOf<T>& output) {
    const Index stride = inputs[0].stride;
    const std::optional<Index> slice = channel_slice(inputs[0].dims);
    if (slice && inputs[0].data + *slice == output.data) return Job{};
    return schedule_copy<T>(inputs[0].data + from_.origin().elements(stride), output.data,
                            nest_loops(from_, stride, to_, output.stride), machine.cpu.isa,
                            threads);
  });
}

}  // namespace ferry::cpu
