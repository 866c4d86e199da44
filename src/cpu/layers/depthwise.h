#pragma once

#include "cpu/kernels/depthwise.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {

/// For Depthwise, Int8Depthwise or DotDepthwise. Work is split as in the preceding GEMM, so each
/// thread reads what it wrote: rows of a large image, or channels of a small one.
template <typename Convolution>
Job schedule_depthwise(const char* name, const Convolution& convolution, const Dims& output,
                       const Machine& machine, int threads) {
  constexpr Index fewest_rows = 7;
  const Index rows = output.n * output.h;
  const Index tasks = std::min<Index>(task_count(output.pixels() * output.c, threads), 4 * threads);
  const Index bands =
      output.pixels() <= most_rows_in_block(machine) ? 1 : std::min(tasks, rows / fewest_rows);
  const Grid grid{Split(rows, bands),
                  Split(output.c, tasks / std::max<Index>(bands, 1), cache_line_bytes)};
  return {.kernel = name,
          .tasks = output.w > 0 ? grid.size() : 0,
          .run = [=, isa = machine.cpu.isa](Index task, std::byte* /*scratch*/) {
            convolve(isa, convolution, grid.rows_of(task), grid.panels_of(task));
          }};
}

}  // namespace ferry::cpu
