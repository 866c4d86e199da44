#include "cpu/layers/winograd.h"

#include "cpu/kernels/winograd.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// How many tiles to transform and multiply at a time. They should stay in L2 from one transform
/// to the other, but each block streams all the weights, and too few tiles cannot hide that.
Index tiles_per_block(const PackedConvolution& convolution, const Tiling& tiling,
                      const Machine& machine) {
  const Index floats =
      convolution.input.dims.c + convolution.panels[0].vectors * machine.tile.lanes;
  const Index tile_bytes = tiling.points() * floats * sizeof(float);
  return std::clamp(machine.l2_bytes / 2 / tile_bytes, 5 * machine.tile.rows,
                    10 * machine.tile.rows);
}

/// A rough count of cycles on one core, good enough to rank the algorithms.
double estimate_cycles(const PackedConvolution& convolution, Index tile_size,
                       const Machine& machine) {
  constexpr double multiplies_per_cycle = 1.8;  // Of whole vectors.
  constexpr double bytes_per_cycle = 5;         // From beyond L2.
  constexpr double cycles_per_point = 5;        // To transform one vector, in or out.

  const Dims& output = convolution.output.dims;
  const Tiling tiling(std::max<Index>(tile_size, 1), output);
  const double rows = tiling.grid.pixels();
  const double points = tile_size == 0 ? 9 : tiling.points();
  const double inputs = convolution.input.dims.c;
  const double output_vectors = divide_up(output.c, machine.tile.lanes);
  const double weight_vectors = points * inputs * output_vectors;
  const Index passes = tile_size == 0 ? 1
                                      : divide_up(tiling.grid.pixels(),
                                                  tiles_per_block(convolution, tiling, machine));

  const double arithmetic = rows * weight_vectors / multiplies_per_cycle;
  const double weight_bytes = weight_vectors * machine.tile.lanes * sizeof(float);
  const double streamed_bytes = weight_bytes * (2 * weight_bytes > machine.l2_bytes ? passes : 1);
  const double streaming = streamed_bytes / bytes_per_cycle;
  const double vectors = divide_up(convolution.input.dims.c, machine.tile.lanes) + output_vectors;
  const double transforms = tile_size == 0 ? 0 : rows * points * vectors * cycles_per_point;
  // Prefetching hides most of the shorter of the two behind the longer.
  return std::max(arithmetic, streaming) + 0.25 * std::min(arithmetic, streaming) + transforms;
}

Grid choose_grid(const PackedConvolution& convolution, const Tiling& tiling, const Machine& machine,
                 int threads) {
  const Index tiles = tiling.grid.pixels();
  const Index panels = convolution.panels.size();
  const Index blocks = divide_up(tiles, tiles_per_block(convolution, tiling, machine));
  // Threads that share a block each transform its inputs. That is cheaper than each streaming all
  // the weights, so blocks are cut smaller only when the panels run out.
  const Index groups = std::min(panels, threads / std::max<Index>(blocks, 1));
  if (groups > 1) return {Split(tiles, round_up(blocks, threads / groups)), Split(panels, groups)};
  return {Split(tiles, round_up(blocks, threads)), Split(panels, 1)};
}

/// An odd number of cache lines between points spreads them over all the sets of the cache.
Index point_stride(Index floats) {
  return (divide_up(floats, cache_line_floats) | 1) * cache_line_floats;
}

}  // namespace

Index choose_winograd_tile(const PackedConvolution& convolution, const Machine& machine) {
  for (const Axis& axis : {convolution.window.y, convolution.window.x}) {
    if (axis.kernel != 3 || axis.stride != 1 || axis.dilation != 1) return 0;
  }
  const auto grouped = [&](const Panel& panel) {
    return panel.inputs.size() != convolution.input.dims.c;
  };
  if (std::ranges::any_of(convolution.panels, grouped)) return 0;
  return std::ranges::min({0, 2, 4}, {}, [&](Index tile_size) {
    return estimate_cycles(convolution, tile_size, machine);
  });
}

std::vector<Panel> transform_panels(std::span<const Panel> panels, Index tile_size,
                                    const Machine& machine, WeightStore& store) {
  std::vector<Panel> transformed(panels.begin(), panels.end());
  for (Panel& panel : transformed) {
    const Index count = panel.inputs.size() * panel.vectors * machine.tile.lanes;
    float* weights = store.allocate(Tiling(tile_size, {}).points() * count);
    transform_filters(machine.isa, tile_size, panel.weights, count, weights);
    panel.weights = weights;
  }
  return transformed;
}

Job schedule_winograd(const PackedConvolution& convolution, Index tile_size, const Machine& machine,
                      int threads) {
  const Tiling tiling(tile_size, convolution.output.dims);
  const Grid grid = choose_grid(convolution, tiling, machine, threads);
  const Index lanes = machine.tile.lanes;
  const Index depth = convolution.input.dims.c;
  const Index most_tiles = grid.rows.largest();
  const Index input_stride = machine.padded(depth);
  const Index product_stride = convolution.panels[0].vectors * lanes;
  const Index input_points = point_stride(most_tiles * input_stride);
  const Index product_points = point_stride(most_tiles * product_stride);
  const Index floats = tiling.points() * (input_points + product_points);

  const auto run = [=, isa = machine.isa](Index task, std::byte* scratch) {
    const Range tiles = grid.rows_of(task);
    const Range panels = grid.panels_of(task);
    const Spectrum inputs{reinterpret_cast<float*>(scratch), input_points, input_stride};
    const Spectrum products{inputs.data + tiling.points() * input_points, product_points,
                            product_stride};
    auto* rows = reinterpret_cast<const float**>(inputs.data + floats);
    for (Index row = 0; row < tiles.size(); ++row) rows[row] = inputs.data + row * input_stride;

    transform_inputs(isa, tiling, tiles, convolution.input, convolution.window, convolution.zeros,
                     inputs);
    for (const Panel& panel : convolution.panels.subspan(panels.begin, panels.size())) {
      for (Index point = 0; point < tiling.points(); ++point) {
        multiply(isa, {.rows = tiles.size(),
                       .vectors = panel.vectors,
                       .depth = depth,
                       .a = rows,
                       .a_offset = point * input_points,
                       .b = panel.weights + point * depth * panel.vectors * lanes,
                       .c = products.data + point * product_points,
                       .c_stride = product_stride});
      }

      transform_outputs(isa, tiling, tiles, products, panel.outputs, convolution.epilogue,
                        convolution.output);
    }
  };
  return {.kernel = tile_size == 4 ? "winograd 4x4" : "winograd 2x2",
          .tasks = grid.size(),
          .scratch_bytes = static_cast<Index>(floats * sizeof(float) + most_tiles * sizeof(float*)),
          .run = run};
}

}  // namespace ferry::cpu
