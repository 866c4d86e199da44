#include "cpu/layers/direct.h"

#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// Fills the table [tap][pixel] with the input that each tap reads for each output pixel.
void point_at_inputs(const PackedConvolution& convolution, Range pixels, const float** table) {
  const auto& [panels, input, output, window, epilogue, zeros] = convolution;
  const Index rows = pixels.size();
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output.dims);
    for (Index tap_x = 0; tap_x < window.x.kernel; ++tap_x) {
      const auto source = [&](Index i) { return convolution.window.x.source(run.x + i, tap_x); };
      Range inside{0, run.count};
      while (inside.size() > 0 && source(inside.begin) < 0) ++inside.begin;
      while (inside.size() > 0 && source(inside.end - 1) >= input.dims.w) --inside.end;

      for (Index tap_y = 0; tap_y < window.y.kernel; ++tap_y) {
        const float** entries = table + (tap_y * window.x.kernel + tap_x) * rows;
        const Index y = window.y.source(run.y, tap_y);
        const Range real = y >= 0 && y < input.dims.h ? inside : Range{};
        std::fill(entries, entries + real.begin, zeros);
        std::fill(entries + real.end, entries + run.count, zeros);
        if (real.size() == 0) continue;
        const float* first = input.at(run.n, y, source(real.begin));
        const Index step = window.x.stride * input.stride;
        for (Index i = 0; i < real.size(); ++i) entries[real.begin + i] = first + i * step;
      }
    }
    table += run.count;
  }
}

Grid choose_grid(const PackedConvolution& convolution, const Machine& machine, int threads) {
  // A block's inputs stay in L2 while the panels pass by. Enough rows hide the wait for weights,
  // and more than that only push inputs and outputs out of the cache.
  const Index pixels = convolution.output.dims.pixels();
  const Index pixel_bytes = convolution.input.stride * sizeof(float) * convolution.window.x.stride *
                            convolution.window.y.stride;
  const Index rows = std::clamp<Index>(machine.l2_bytes / 2 / pixel_bytes, 8 * machine.tile.rows,
                                       18 * machine.tile.rows);
  const Split blocks(pixels, divide_up(pixels, rows), machine.tile.rows);
  const Index wanted = threads == 1 ? 1 : 8 * threads;
  return {blocks,
          Split(convolution.panels.size(), divide_up(wanted, std::max<Index>(blocks.size(), 1)))};
}

}  // namespace

Job schedule_direct(const PackedConvolution& original, bool framed, const Machine& machine,
                    int threads) {
  // In a frame, a whole row of the window is one stretch of memory, and so one long tap.
  PackedConvolution convolution = original;
  const Index merged_taps = framed ? original.window.x.kernel : 1;
  if (framed) {
    convolution.window.x = {.stride = original.window.x.stride};
    convolution.window.y.pad_begin = 0;
  }

  const Grid grid = choose_grid(convolution, machine, threads);
  const Index taps = convolution.window.taps();
  const auto run = [=, isa = machine.isa](Index task, std::byte* scratch) {
    const Range pixels = grid.rows_of(task);
    const Range panels = grid.panels_of(task);
    const auto& [bias, residual, activation] = convolution.epilogue;
    auto* table = reinterpret_cast<const float**>(scratch);
    point_at_inputs(convolution, pixels, table);
    for (const Panel& panel : convolution.panels.subspan(panels.begin, panels.size())) {
      const Index first = panel.outputs.begin;
      multiply(isa, {.rows = pixels.size(),
                     .vectors = panel.vectors,
                     .taps = taps,
                     .depth = panel.inputs.size() * merged_taps,
                     .a = table,
                     .a_offset = panel.inputs.begin,
                     .b = panel.weights,
                     .c = convolution.output.pixel(pixels.begin) + first,
                     .c_stride = convolution.output.stride,
                     .bias = bias + first,
                     .residual = residual.data ? residual.pixel(pixels.begin) + first : nullptr,
                     .residual_stride = residual.stride,
                     .activation = activation});
    }
  };
  return {.kernel = "direct",
          .tasks = grid.size(),
          .scratch_bytes = grid.rows.largest() * taps * static_cast<Index>(sizeof(float*)),
          .run = run};
}

}  // namespace ferry::cpu
