// Winograd's cost model and blocking, shared by float and int8.
#pragma once

#include "cpu/kernels/winograd.h"
#include "cpu/layers/filters.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {

struct WinogradProblem {
  Dims output;
  Index depth = 0;         ///< K, in 32-bit elements.
  Index direct_depth = 0;  ///< The same for direct convolution.
  Index panels = 0;
  Index panel_width = 0;
  Index instructions = 1;  ///< Per vector multiply-add.
  double direct_instructions = 1;
};

bool winograd_applies(const Window& window);

/// A rough count for one core, good enough to rank the algorithms. A tile size of 0 is direct.
double estimate_cycles(const WinogradProblem& problem, Index tile_size, const Machine& machine);

Grid choose_grid(const WinogradProblem& problem, const Tiling& tiling, const Machine& machine,
                 int threads);

/// A task transforms a block of tiles once, and then multiplies and transforms back panel by panel.
template <typename T>
Job schedule_tiles(const std::string& name, const WinogradProblem& problem, const Tiling& tiling,
                   std::span<const PanelOf<T>> all_panels, const GemmKernelOf<T>& kernel,
                   const Machine& machine, int threads, auto transform_in, auto transform_out) {
  const Grid grid = choose_grid(problem, tiling, machine, threads);
  const Index lanes = machine.tile.lanes;
  const Index depth = problem.depth;
  const Index most_tiles = grid.rows.largest();
  const Index usual_tiles = choose_grid(problem, tiling, machine, 1).rows.largest();
  const Index input_stride = machine.padded(depth);
  const Index product_stride = problem.panel_width;
  const Index input_points = spread_stride(most_tiles * input_stride);
  const Index product_points = spread_stride(most_tiles * product_stride);
  const Index elements = tiling.points() * (input_points + product_points);

  const auto run = [=, &kernel, cpu = machine.cpu](Index task, std::byte* scratch) {
    const Range tiles = grid.rows_of(task);
    const Range panels = grid.panels_of(task);
    const TransformedTiles<T> inputs{reinterpret_cast<T*>(scratch), input_points, input_stride};
    const TransformedTiles<T> products{inputs.data + tiling.points() * input_points, product_points,
                                       product_stride};
    auto* rows = reinterpret_cast<const T**>(inputs.data + elements);
    for (Index row = 0; row < tiles.size(); ++row) rows[row] = inputs.data + row * input_stride;

    transform_in(tiles, inputs);
    for (const PanelOf<T>& panel : all_panels.subspan(panels.begin, panels.size())) {
      const Index kc = choose_kc(cpu, kernel.tile, usual_tiles, panel.vectors);
      for (Index point = 0; point < tiling.points(); ++point) {
        kernel.gemm({.rows = tiles.size(),
                     .vectors = panel.vectors,
                     .depth = depth,
                     .a = rows,
                     .a_offset = point * input_points,
                     .b = panel.weights + point * depth * panel.vectors * lanes,
                     .c = products.data + point * product_points,
                     .c_stride = product_stride,
                     .kc = kc});
      }
      transform_out(tiles, products, panel.outputs);
    }
  };
  return {.kernel = name + (tiling.size == 4 ? " 4x4" : " 2x2"),
          .tasks = grid.size(),
          .scratch_bytes = static_cast<Index>(elements * sizeof(T) + most_tiles * sizeof(T*)),
          .run = run,
          .share_executed = 1.0 * tiling.points() * tiling.grid.pixels() /
                            std::max<Index>(9 * problem.output.pixels(), 1),
          .bytes = 1.0 * sizeof(T) * tiling.points() * depth * problem.output.c};
}

}  // namespace ferry::cpu
