#include "cpu/layers/winograd.h"

#include "cpu/layers/copy.h"
#include "cpu/layers/sparse.h"
#include "cpu/layers/winograd_blocks.h"

namespace ferry::cpu {
namespace {

WinogradProblem problem_of(const PackedConvolution& convolution, const Machine& machine) {
  const Index depth = std::ranges::max(convolution.panels, {}, [](const Panel& panel) {
                        return panel.inputs.size();
                      }).inputs.size();
  const Index inputs = convolution.input.dims.c;
  const bool is_grouped =
      convolution.panels[0].inputs.size() < inputs || convolution.panels.back().inputs.begin > 0;
  const Index lanes = machine.tile.lanes;
  return {.output = convolution.output.dims,
          .window = convolution.window,
          .depth = depth,
          // Winograd would magnify bfloat16's rounding, so only direct convolution gains from it.
          .direct_depth = divide_up(depth, convolution.kernel->kr()),
          .panels = std::ssize(convolution.panels),
          .panel_width = convolution.panels[0].vectors * machine.tile.lanes,
          .direct_instructions = expected_share_of_time(convolution, machine),
          .grouped_inputs = is_grouped ? inputs : 0,
          .inputs_at_once = std::max<Index>(64, machine.padded(depth) + lanes)};
}

}  // namespace

Index choose_winograd_tile(const PackedConvolution& convolution, const Machine& machine) {
  std::vector<Index> sizes = tile_sizes_for(convolution.window);
  if (sizes.empty()) return 0;
  sizes.insert(sizes.begin(), 0);
  return std::ranges::min(sizes, {}, [&](Index tile_size) {
    return estimate_cycles(problem_of(convolution, machine), tile_size, machine);
  });
}

std::vector<Panel> transform_panels(std::span<const Panel> panels, const Window& window,
                                    Index tile_size, const Machine& machine, WeightStore& store) {
  const Tiling tiling(tile_size, {}, window);
  std::vector<Panel> transformed(panels.begin(), panels.end());
  for (Panel& panel : transformed) {
    const Index count = panel.inputs.size() * panel.vectors * machine.tile.lanes;
    float* weights = store.allocate(tiling.points() * count);
    transform_filters(machine.cpu.isa, tiling, panel.weights, count, weights);
    panel.weights = weights;
  }
  return transformed;
}

Job schedule_winograd(const PackedConvolution& convolution, Index tile_size, const Machine& machine,
                      int threads) {
  const Isa isa = machine.cpu.isa;
  const Tiling tiling(tile_size, convolution.output.dims, convolution.window);
  return schedule_tiles<float>(
      "winograd", problem_of(convolution, machine), tiling, convolution.panels, *machine.f32,
      machine, threads,
      [=](Range tiles, Range channels, const TransformedTiles<float>& inputs) {
        transform_inputs(isa, tiling, tiles, channels_of(convolution.input, channels),
                         convolution.zeros, inputs);
      },

      [=](Range tiles, const TransformedTiles<float>& products, Range channels) {
        transform_outputs(isa, tiling, tiles, products, channels, convolution.epilogue,
                          convolution.output);
      });
}

}  // namespace ferry::cpu
