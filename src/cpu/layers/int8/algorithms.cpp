#include "cpu/layers/int8/algorithms.h"

#include "cpu/kernels/int8/winograd.h"
#include "cpu/layers/winograd_blocks.h"

namespace ferry::cpu {
namespace {

int instructions_of(Packing packing, const Machine& machine) {
  return find_int8_gemm_kernel(machine.cpu.isa, packing)->instructions;
}

WinogradProblem problem_of(Index inputs, const Dims& output, Index panels, Index vectors,
                           const Machine& machine) {
  return {.output = output,
          .depth = divide_up(inputs, kr_of(Packing::s16)),
          .panels = panels,
          .panel_width = vectors * machine.tile.lanes,
          .instructions = instructions_of(Packing::s16, machine)};
}

}  // namespace

bool has_integer_winograd(const Window& window) {
  return window.y.kernel == 3 && window.x.kernel == 3 && !tile_sizes_for(window).empty();
}

Index choose_winograd_tile(const IntegerFilters& filters, const Window& window, const Dims& output,
                           const Machine& machine) {
  const SourceFilters& shape = filters.shape();
  if (!has_integer_winograd(window) || shape.groups > 1) return 0;
  const std::vector<Panel> panels =
      lay_out_panels(shape, find_int8_gemm_kernel(machine.cpu.isa, Packing::s16)->tile);
  WinogradProblem problem =
      problem_of(shape.inputs, output, std::ssize(panels), panels[0].vectors, machine);
  const Packing packing = filters.direct_packing();
  problem.direct_depth = divide_up(shape.inputs, kr_of(packing));
  problem.direct_instructions = instructions_of(packing, machine);
  return std::ranges::min({0, 2, 4}, {}, [&](Index tile_size) {
    const bool exact = tile_size == 0 || filters.suits_winograd(tile_size);
    return std::pair(!exact, estimate_cycles(problem, tile_size, machine));
  });
}

Job schedule_winograd(const IntegerConvolution& convolution, Index tile_size,
                      const Machine& machine, int threads) {
  const Isa isa = machine.cpu.isa;
  const std::span<const IntegerPanel> panels = convolution.weights->panels;
  const Tiling tiling(tile_size, convolution.output.dims());
  const WinogradProblem problem = problem_of(convolution.input.dims.c, convolution.output.dims(),
                                             std::ssize(panels), panels[0].vectors, machine);
  return schedule_tiles<std::int32_t>(
      "int8 winograd", problem, tiling, panels, *convolution.weights->kernel, machine, threads,
      [=](Range tiles, Range /*channels*/, const TransformedTiles<std::int32_t>& inputs) {
        const TransformedTiles<std::int16_t> words{reinterpret_cast<std::int16_t*>(inputs.data),
                                                   2 * inputs.point_stride, 2 * inputs.tile_stride};
        transform_inputs(isa, tiling, tiles, convolution.input, convolution.window,
                         convolution.padding, words);
      },

      [=](Range tiles, const TransformedTiles<std::int32_t>& products, Range channels) {
        transform_outputs(isa, tiling, tiles, products, channels, convolution.weights->offsets,
                          convolution.output);
      });
}

}  // namespace ferry::cpu
