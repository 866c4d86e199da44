// Winograd's cost model and blocking, shared by float and int8.
#pragma once

#include <array>

#include "cpu/kernels/winograd.h"
#include "cpu/layers/filters.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {

struct WinogradProblem {
  Dims output;
  Window window = three_by_three;
  Index depth = 0;         ///< K, in 32-bit elements.
  Index direct_depth = 0;  ///< The same for direct convolution.
  Index panels = 0;
  Index panel_width = 0;
  Index instructions = 1;  ///< Per vector multiply-add.
  double direct_instructions = 1;
  /// With groups, `depth` is a panel's. These are all the inputs, and those transformed at a time.
  Index grouped_inputs = 0;
  Index inputs_at_once = 0;

  Index transformed_depth() const { return grouped_inputs > 0 ? inputs_at_once : depth; }
};

constexpr Index most_tiles_in_steps = 256;

/// A rough count for one core, good enough to rank the algorithms. A tile size of 0 is direct.
double estimate_cycles(const WinogradProblem& problem, Index tile_size, const Machine& machine);

Grid choose_grid(const WinogradProblem& problem, const Tiling& tiling, const Machine& machine,
                 int threads);

/// For a small image on many threads. Blocks of a few tiles would each stream all the weights. So
/// the three steps become three jobs, and the products are split by point.
template <typename T>
Job schedule_in_steps(const WinogradProblem& problem, const Tiling& tiling,
                      std::span<const PanelOf<T>> panels, const GemmKernelOf<T>& kernel,
                      Index kc_rows, const Machine& machine, int threads, auto transform_in,
                      auto transform_out) {
  const Index tiles = tiling.grid.pixels();
  const Index points = tiling.points();
  const Index input_stride = machine.padded(problem.depth);
  const Index input_points = spread_stride(tiles * input_stride);
  const Index product_points = spread_stride(tiles * problem.panel_width);
  const auto inputs_at = [=](std::byte* scratch, Index tile) {
    return TransformedTiles<T>{reinterpret_cast<T*>(scratch) + tile * input_stride, input_points,
                               input_stride};
  };
  const auto products_at = [=](std::byte* scratch, Index panel, Index tile) {
    T* first = reinterpret_cast<T*>(scratch) + points * (input_points + panel * product_points);
    return TransformedTiles<T>{first + tile * problem.panel_width, product_points,
                               problem.panel_width};
  };

  const Split parts(tiles, threads);
  const Split products(std::ssize(panels) * points, Index{4} * threads);
  const Grid outputs{parts, Split(std::ssize(panels), divide_up(threads, parts.size()))};
  const auto multiply = [=, &kernel, cpu = machine.cpu](Index task, std::byte* scratch) {
    std::array<const T*, most_tiles_in_steps> rows;
    for (Index tile = 0; tile < tiles; ++tile) rows[tile] = inputs_at(scratch, tile).data;
    for (Index index = products[task].begin; index < products[task].end; ++index) {
      const PanelOf<T>& panel = panels[index / points];
      const Index point = index % points;
      kernel.gemm({.rows = tiles,
                   .vectors = panel.vectors,
                   .depth = problem.depth,
                   .a = rows.data(),
                   .a_offset = point * input_points,
                   .b = panel.weights + point * problem.depth * panel.vectors * kernel.tile.lanes,
                   .c = products_at(scratch, index / points, 0).data + point * product_points,
                   .c_stride = problem.panel_width,
                   .kc = choose_kc(cpu, kernel.tile, kc_rows, panel.vectors)});
    }
  };
  const auto finish = [=](Index task, std::byte* scratch) {
    const Range own = outputs.rows_of(task);
    for (Index panel = outputs.panels_of(task).begin; panel < outputs.panels_of(task).end; ++panel)
      transform_out(own, products_at(scratch, panel, own.begin), panels[panel].outputs);
  };
  return {.tasks = parts.size(),
          .scratch_bytes =
              points * (input_points + std::ssize(panels) * product_points) * Index{sizeof(T)},
          .run =
              [=](Index task, std::byte* scratch) {
                transform_in(parts[task], panels[0].inputs, inputs_at(scratch, parts[task].begin));
              },
          .then = {{.tasks = products.size(), .run = multiply, .shares_scratch = true},
                   {.tasks = outputs.size(), .run = finish, .shares_scratch = true}},
          .shares_scratch = true};
}

/// A task transforms a block of tiles once, and then multiplies and transforms back panel by panel.
template <typename T>
Job schedule_tiles(const std::string& name, const WinogradProblem& problem, const Tiling& tiling,
                   std::span<const PanelOf<T>> all_panels, const GemmKernelOf<T>& kernel,
                   const Machine& machine, int threads, auto transform_in, auto transform_out) {
  const Grid grid = choose_grid(problem, tiling, machine, threads);
  const Index lanes = machine.tile.lanes;
  const Index most_tiles = grid.rows.largest();
  const Index usual_tiles = choose_grid(problem, tiling, machine, 1).rows.largest();
  const Index input_stride = machine.padded(problem.transformed_depth());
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

    Range held;
    for (const PanelOf<T>& panel : all_panels.subspan(panels.begin, panels.size())) {
      const bool is_grouped = problem.grouped_inputs > 0;
      if (panel.inputs.end > held.end) {
        const Index first = panel.inputs.begin / lanes * lanes;
        held = {first, is_grouped ? std::min(first + problem.inputs_at_once, problem.grouped_inputs)
                                  : panel.inputs.end};
        transform_in(tiles, held, inputs);
      }
      const Index depth = is_grouped ? panel.inputs.size() : problem.depth;
      const Index kc = choose_kc(cpu, kernel.tile, usual_tiles, panel.vectors);
      for (Index point = 0; point < tiling.points(); ++point) {
        kernel.gemm({.rows = tiles.size(),
                     .vectors = panel.vectors,
                     .depth = depth,
                     .a = rows,
                     .a_offset = point * input_points + panel.inputs.begin - held.begin,
                     .b = panel.weights + point * depth * panel.vectors * lanes,
                     .c = products.data + point * product_points,
                     .c_stride = product_stride,
                     .kc = kc});
      }
      transform_out(tiles, products, panel.outputs);
    }
  };
  const bool is_in_steps = threads > 2 && most_tiles > 0 && most_tiles < 2 * machine.tile.mr &&
                           problem.grouped_inputs == 0 &&
                           tiling.grid.pixels() <= most_tiles_in_steps;
  Job job =
      is_in_steps
          ? schedule_in_steps(problem, tiling, all_panels, kernel, usual_tiles, machine, threads,
                              transform_in, transform_out)
          : Job{.tasks = grid.size(),
                .scratch_bytes = static_cast<Index>(elements * sizeof(T) + most_tiles * sizeof(T*)),
                .run = run};
  job.kernel = name + " " + std::to_string(tiling.height) + "x" + std::to_string(tiling.width);
  for (Job& step : job.then) step.kernel = job.kernel;
  job.share_executed = 1.0 * tiling.points() * tiling.grid.pixels() /
                       std::max<Index>(problem.window.taps() * problem.output.pixels(), 1);
  job.bytes = 1.0 * sizeof(T) * tiling.points() * problem.depth * problem.output.c;
  return job;
}

}  // namespace ferry::cpu
