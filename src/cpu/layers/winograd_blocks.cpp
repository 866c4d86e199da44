#include "cpu/layers/winograd_blocks.h"

namespace ferry::cpu {
namespace {

/// Tiles per block. A block should stay in L2 between the input and output transforms, but each
/// block streams all the weights, and too few tiles cannot hide that.
Index tiles_per_block(const WinogradProblem& problem, const Tiling& tiling,
                      const Machine& machine) {
  const Index tile_bytes =
      tiling.points() * (problem.transformed_depth() + problem.panel_width) * sizeof(float);
  return std::clamp(machine.l2_bytes() / 2 / tile_bytes, 5 * machine.tile.mr, 10 * machine.tile.mr);
}

}  // namespace

double estimate_cycles(const WinogradProblem& problem, Index tile_size, const Machine& machine) {
  const double multiplies_per_cycle =  // Of whole vectors.
      machine.cpu.isa.has(Feature::avx512) && machine.cpu.splits_avx512 ? 0.95 : 1.8;
  // From beyond L2. One core of Intel's servers has few misses in flight, and each takes long.
  const bool is_intel_server = machine.cpu.isa.has(Feature::avx512) && !machine.cpu.is_amd;
  const double bytes_per_cycle = is_intel_server ? 2.5 : 5;
  constexpr double cycles_per_point = 5;  // To transform one vector, in or out.

  const Dims& output = problem.output;
  const Tiling tiling(std::max<Index>(tile_size, 1), output, problem.window);
  const double rows = tiling.grid.pixels();
  const double points = tiling.points();
  const double inputs = tile_size == 0 ? problem.direct_depth : problem.depth;
  const double instructions = tile_size == 0 ? problem.direct_instructions : problem.instructions;
  const double output_vectors = divide_up(output.c, machine.tile.lanes);
  const double weight_vectors = points * inputs * output_vectors;
  const Index passes =
      tile_size == 0 ? 1
                     : divide_up(tiling.grid.pixels(), tiles_per_block(problem, tiling, machine));

  const double arithmetic = rows * weight_vectors * instructions / multiplies_per_cycle;
  const double weight_bytes = weight_vectors * machine.tile.lanes * sizeof(float);
  const double streamed_bytes = weight_bytes * (2 * weight_bytes > machine.l2_bytes() ? passes : 1);
  const double streaming = streamed_bytes / bytes_per_cycle;
  const double vectors =
      divide_up(std::max(problem.depth, problem.grouped_inputs), machine.tile.lanes) +
      output_vectors;
  const double transforms = tile_size == 0 ? 0 : rows * points * vectors * cycles_per_point;
  // Prefetching overlaps arithmetic and streaming, which hides most of the shorter one.
  return std::max(arithmetic, streaming) + 0.25 * std::min(arithmetic, streaming) + transforms;
}

Grid choose_grid(const WinogradProblem& problem, const Tiling& tiling, const Machine& machine,
                 int threads) {
  const Index tiles = tiling.grid.pixels();
  const Index panels = problem.panels;
  const Index blocks = divide_up(tiles, tiles_per_block(problem, tiling, machine));
  // Threads that share a block each transform its inputs. That is cheaper than each streaming all
  // the weights, so blocks are cut smaller only when the panels run out.
  const Index groups = std::min(panels, threads / std::max<Index>(blocks, 1));
  if (groups > 1) return {Split(tiles, round_up(blocks, threads / groups)), Split(panels, groups)};
  return {Split(tiles, round_up(blocks, threads)), Split(panels, 1)};
}

}  // namespace ferry::cpu
