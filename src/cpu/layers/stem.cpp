#include "cpu/layers/stem.h"

#include "cpu/kernels/stem.h"
#include "cpu/kernels/winograd.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {

bool is_winograd_stem(const Window& window, Index inputs, const Dims& output) {
  const auto suits = [](const Axis& axis) {
    return divide_up(axis.kernel, 2) == Stem::kernel && axis.stride == 2 && axis.dilation == 1;
  };
  return suits(window.y) && suits(window.x) && inputs <= Stem::most_inputs &&
         std::min(output.h, output.w) >= 2 * Stem::tile_size;
}

Window prepadding_for_stem(Window window, const Dims& input, const Dims& output) {
  const auto widen = [](Axis& axis, Index inputs, Index outputs) {
    const Index needed = 2 * (round_up(outputs, Stem::tile_size) + Stem::kernel - 1);
    axis.pad_end = std::max(axis.pad_end, needed - axis.pad_begin - inputs);
  };
  widen(window.y, input.h, output.h);
  widen(window.x, input.w, output.w);
  return window;
}

std::vector<Panel> transform_stem(std::span<const Panel> panels, const Window& window,
                                  const Machine& machine, WeightStore& store) {
  const Index lanes = machine.tile.lanes;
  const Index inputs = panels[0].inputs.size();
  const Index depth = 4 * inputs;
  const Range outputs{0, panels.back().outputs.end};
  float* transformed = store.allocate(Stem::points * depth * machine.padded(outputs.size()));
  std::vector<float> filters(Stem::kernel * Stem::kernel * depth * lanes);
  for (const Panel& panel : panels) {
    for (Index v = 0; v < panel.vectors; ++v) {
      for (Index row = 0; row < window.taps() * inputs; ++row) {
        const Index y = row / inputs / window.x.kernel;
        const Index x = row / inputs % window.x.kernel;
        const Index pixel = 4 * (y / 2 * Stem::kernel + x / 2) + y % 2 * 2 + x % 2;
        std::copy_n(panel.weights + (row * panel.vectors + v) * lanes, lanes,
                    &filters[(pixel * inputs + row % inputs) * lanes]);
      }
      transform_stem_filters(
          machine.cpu.isa, filters.data(), depth,
          transformed + Stem::points * depth * (panel.outputs.begin + v * lanes));
    }
  }
  return {{.outputs = outputs, .weights = transformed}};
}

Job schedule_stem(const PackedConvolution& convolution, const Machine& machine, int threads) {
  const Stem stem{convolution.input, convolution.output, convolution.panels[0].weights,
                  convolution.epilogue};
  const Split tiles(Tiling(Stem::tile_size, stem.output.dims).grid.pixels(),
                    threads == 1 ? 1 : 8 * threads, Stem::tiles_at_once);
  return {.kernel = "winograd 3x3",
          .tasks = tiles.size(),
          .run = [=, isa = machine.cpu.isa](
                     Index task, std::byte* /*scratch*/) { convolve(isa, stem, tiles[task]); },
          .share_executed = 1.0 * Stem::kernel * Stem::kernel / convolution.window.taps()};
}

}  // namespace ferry::cpu
