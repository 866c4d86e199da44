#include "cpu/layers/int8/algorithms.h"

#include "cpu/kernels/int8/im2col.h"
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

Job schedule_direct(const IntegerConvolution& convolution, const Machine& machine, int threads) {
  const std::span<const IntegerPanel> all_panels = convolution.weights->panels;
  const Int8GemmKernel* kernel = convolution.weights->kernel;
  const Packing packing = kernel->packing;
  const auto depth_of = [=](const IntegerPanel& panel) {
    return divide_up(convolution.window.taps() * panel.inputs.size(), kr_of(packing));
  };
  const Index deepest = depth_of(std::ranges::max(all_panels, {}, depth_of));
  const Index row_stride = spread_stride(deepest + overrun_bytes / sizeof(std::int32_t));
  const Index sum_stride = kernel->tile.nr();

  // A 1x1 convolution skips im2col, unless its input needs widening or an offset.
  const bool in_place =
      convolution.window == Window{} && packing != Packing::s16 && dot_product_offset == 0 &&
      convolution.input.stride % sizeof(std::int32_t) == 0 &&
      std::ranges::all_of(all_panels,
                          [](const IntegerPanel& panel) { return panel.inputs.begin == 0; });

  // Enough rows to hide the latency of the weights, and few enough that the sums stay in L1.
  const Index pixels = convolution.output.dims().pixels();
  const Split blocks(pixels, divide_up(pixels, 10 * kernel->tile.mr), kernel->tile.mr);
  // Each task does its own im2col, so a block is split only when there are too few blocks.
  const Index wanted = threads == 1 ? 1 : 2 * threads;
  const Grid grid{blocks,
                  Split(all_panels.size(), divide_up(wanted, std::max<Index>(blocks.size(), 1)))};
  const Index most_rows = blocks.largest();
  const Index window_elements = most_rows * row_stride;
  const Index elements = window_elements + most_rows * sum_stride;

  const auto run = [=, cpu = machine.cpu, isa = machine.cpu.isa](Index task, std::byte* scratch) {
    const Range rows = grid.rows_of(task);
    const Range panels = grid.panels_of(task);
    auto* windows = reinterpret_cast<std::int32_t*>(scratch);
    std::int32_t* sums = windows + window_elements;
    auto* table = reinterpret_cast<const std::int32_t**>(windows + elements);
    for (Index row = 0; row < rows.size(); ++row) {
      table[row] =
          in_place
              ? reinterpret_cast<const std::int32_t*>(convolution.input.pixel(rows.begin + row))
              : windows + row * row_stride;
    }

    Im2col gather{convolution.input,   convolution.output.dims(),
                  convolution.window,  {},
                  convolution.padding, packing};
    for (Index index = panels.begin; index < panels.end; ++index) {
      const IntegerPanel& panel = all_panels[index];
      if (!in_place && gather.channels != panel.inputs) {
        gather.channels = panel.inputs;
        im2col(isa, gather, rows, windows, row_stride);
      }
      const Int8Gemm gemm{.rows = rows.size(),
                          .vectors = panel.vectors,
                          .depth = depth_of(panel),
                          .a = table,
                          .b = panel.weights,
                          .c = sums,
                          .c_stride = sum_stride,
                          .bias = convolution.weights->offsets + panel.outputs.begin,
                          .kc = choose_kc(cpu, kernel->tile, rows.size(), panel.vectors)};
      kernel->gemm(gemm);
      add_remainders(isa, convolution.weights->remainders[index], gemm);
      requantize(isa, Sums<std::int32_t>{sums, sum_stride, rows, panel.outputs},
                 convolution.output);
    }
  };
  return {.kernel = "int8 direct",
          .tasks = grid.size(),
          .scratch_bytes =
              static_cast<Index>(elements * sizeof(std::int32_t) + most_rows * sizeof(void*)),
          .run = run};
}

Index choose_winograd_tile(const IntegerFilters& filters, const Window& window, const Dims& output,
                           const Machine& machine) {
  const SourceFilters& shape = filters.shape();
  if (!winograd_applies(window) || shape.groups > 1) return 0;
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
      [=](Range tiles, const TransformedTiles<std::int32_t>& inputs) {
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
