#include "cpu/layers/int8/algorithms.h"

#include <array>

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/int8/gather.h"
#include "cpu/kernels/int8/winograd.h"
#include "cpu/layers/winograd_blocks.h"

namespace ferry::cpu {
namespace {

WinogradProblem problem_of(Index inputs, const Dims& output, Index panels, Index vectors,
                           const Machine& machine) {
  const bool has_vnni = has_dot_product(machine.isa) && machine.isa != Isa::neon_dot;
  return {.output = output,
          .depth = divide_up(inputs, group_size(Packing::words)),
          .panels = panels,
          .panel_width = vectors * machine.tile.lanes,
          .instructions = has_vnni ? 1 : 2};
}

/// The part of a picture that a depthwise task computes, and the rows that it reads.
struct Band {
  Index n = 0;
  Range rows;
  Range channels;
  Range sources;
};

void convolve_band(Isa isa, const IntegerConvolution& convolution, const float* weights,
                   const Band& band, float* scratch) {
  static constexpr std::array<float, cache_line_bytes> no_bias{};
  const Index stride = round_up(band.channels.size(), cache_line_floats);
  const Dims& output = convolution.output.dims();

  ByteView bytes = convolution.input;
  bytes.data = bytes.at(band.n, band.sources.begin, 0) + band.channels.begin;
  bytes.quantization.scale = 1;
  const View input{scratch, {1, band.sources.size(), bytes.dims.w, band.channels.size()}, stride};
  dequantize(isa, bytes, input, {0, input.dims.pixels()});

  // One row at a time, so that the sums are still in L1 when they are rounded.
  const View sums{input.pixel(input.dims.pixels()), {1, 1, output.w, band.channels.size()}, stride};
  Depthwise depthwise{input,
                      sums,
                      convolution.window,
                      weights + band.channels.begin * convolution.window.taps(),
                      {.bias = no_bias.data()}};
  for (Index y = band.rows.begin; y < band.rows.end; ++y) {
    depthwise.window.y.pad_begin = band.sources.begin - convolution.window.y.source(y, 0);
    convolve(isa, depthwise, {0, output.w});
    const Index first = (band.n * output.h + y) * output.w;
    requantize(isa, Sums<float>{sums.data, stride, {first, first + output.w}, band.channels},
               convolution.output);
  }
}

}  // namespace

Job schedule_direct(const IntegerConvolution& convolution, const Machine& machine, int threads) {
  const std::span<const IntegerPanel> all_panels = convolution.weights->panels;
  const Packing packing = convolution.weights->packing;
  const auto depth_of = [=](const IntegerPanel& panel) {
    return divide_up(convolution.window.taps() * panel.inputs.size(), group_size(packing));
  };
  const Index deepest = depth_of(std::ranges::max(all_panels, {}, depth_of));
  const Index row_stride = (divide_up(deepest, cache_line_floats) | 1) * cache_line_floats;
  const Index sum_stride = machine.tile.vectors * machine.tile.lanes;

  // Enough rows to hide the wait for weights, and few enough that a panel's sums stay in L1.
  const Index pixels = convolution.output.dims().pixels();
  const Split blocks(pixels, divide_up(pixels, 10 * machine.tile.rows), machine.tile.rows);
  // Each task copies its own windows, so threads share a block only if there are too few.
  const Index wanted = threads == 1 ? 1 : 2 * threads;
  const Grid grid{blocks,
                  Split(all_panels.size(), divide_up(wanted, std::max<Index>(blocks.size(), 1)))};
  const Index most_rows = blocks.largest();
  const Index window_elements = most_rows * row_stride + overrun_bytes / sizeof(std::int32_t);
  const Index elements = window_elements + most_rows * sum_stride;

  const auto run = [=, isa = machine.isa](Index task, std::byte* scratch) {
    const Range rows = grid.rows_of(task);
    const Range panels = grid.panels_of(task);
    auto* windows = reinterpret_cast<std::int32_t*>(scratch);
    std::int32_t* sums = windows + window_elements;
    auto* table = reinterpret_cast<const std::int32_t**>(windows + elements);
    for (Index row = 0; row < rows.size(); ++row) table[row] = windows + row * row_stride;

    Gather gather{convolution.input,   convolution.output.dims(),
                  convolution.window,  {},
                  convolution.padding, packing};
    for (const IntegerPanel& panel : all_panels.subspan(panels.begin, panels.size())) {
      if (gather.channels != panel.inputs) {
        gather.channels = panel.inputs;
        gather_windows(isa, gather, rows, windows, row_stride);
      }
      multiply(isa, packing,
               {.rows = rows.size(),
                .vectors = panel.vectors,
                .depth = depth_of(panel),
                .a = table,
                .b = panel.weights,
                .c = sums,
                .c_stride = sum_stride,
                .bias = convolution.weights->offsets + panel.outputs.begin});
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
  const std::vector<Panel> panels = lay_out_panels(shape, machine.tile);
  WinogradProblem problem =
      problem_of(shape.inputs, output, std::ssize(panels), panels[0].vectors, machine);
  const Packing packing = filters.direct_packing(machine.isa);
  problem.direct_depth = divide_up(shape.inputs, group_size(packing));
  problem.direct_instructions = packing == Packing::bytes ? 1 : problem.instructions;
  return std::ranges::min({0, 2, 4}, {}, [&](Index tile_size) {
    const bool exact = tile_size == 0 || filters.suits_winograd(tile_size);
    return std::pair(!exact, estimate_cycles(problem, tile_size, machine));
  });
}

Job schedule_winograd(const IntegerConvolution& convolution, Index tile_size,
                      const Machine& machine, int threads) {
  const Isa isa = machine.isa;
  const std::span<const IntegerPanel> panels = convolution.weights->panels;
  const Tiling tiling(tile_size, convolution.output.dims());
  const WinogradProblem problem = problem_of(convolution.input.dims.c, convolution.output.dims(),
                                             std::ssize(panels), panels[0].vectors, machine);
  return schedule_tiles<std::int32_t>(
      "int8 winograd", problem, tiling, panels, machine, threads,
      [=](Range tiles, const Spectrum<std::int32_t>& inputs) {
        const Spectrum<std::int16_t> words{reinterpret_cast<std::int16_t*>(inputs.data),
                                           2 * inputs.point_stride, 2 * inputs.tile_stride};
        transform_inputs(isa, tiling, tiles, convolution.input, convolution.window,
                         convolution.padding, words);
      },
      [=](const GemmOf<std::int32_t>& gemm) { multiply(isa, Packing::words, gemm); },
      [=](Range tiles, const Spectrum<std::int32_t>& products, Range channels) {
        transform_outputs(isa, tiling, tiles, products, channels, convolution.weights->offsets,
                          convolution.output);
      });
}

Job schedule_depthwise(const IntegerConvolution& convolution, const float* weights,
                       const Machine& machine, int threads) {
  const Dims input = convolution.input.dims;
  const Dims output = convolution.output.dims();
  const Axis axis = convolution.window.y;
  const Split channels(output.c, divide_up(output.c, cache_line_bytes), cache_line_bytes);
  const Index pixel_bytes =
      std::min(cache_line_bytes, round_up(output.c, cache_line_floats)) * sizeof(float);

  // Bands overlap in what they read, so they are as tall as the cache and the threads allow.
  const Index rows_in_cache = machine.l2_bytes / 4 / (input.w * pixel_bytes * axis.stride);
  const Index wanted =
      divide_up(threads == 1 ? 1 : 4 * threads, std::max<Index>(output.n * channels.size(), 1));
  const Index height = std::max<Index>(4, std::min(rows_in_cache, output.h / wanted));
  const Split bands(output.h, divide_up(output.h, height));
  const Index most_sources = std::min(input.h, (bands.largest() - 1) * axis.stride + axis.extent());

  const auto run = [=, isa = machine.isa](Index task, std::byte* scratch) {
    const Index place = task / channels.size();
    Band band{place / bands.size(), bands[place % bands.size()], channels[task % channels.size()]};
    band.sources.begin = std::clamp<Index>(axis.source(band.rows.begin, 0), 0, input.h - 1);
    band.sources.end = std::clamp(axis.source(band.rows.end - 1, axis.kernel - 1) + 1,
                                  band.sources.begin, input.h);
    convolve_band(isa, convolution, weights, band, reinterpret_cast<float*>(scratch));
  };
  return {.kernel = "int8 depthwise",
          .tasks = output.n * bands.size() * channels.size(),
          .scratch_bytes = (most_sources * input.w + output.w) * pixel_bytes,
          .run = run};
}

}  // namespace ferry::cpu
