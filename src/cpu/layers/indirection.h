#pragma once

#include "cpu/kernels/view.h"

namespace ferry::cpu {

/// Fills the indirection buffer, [tap][output pixel], with pointers into the input.
template <typename T>
void fill_indirection(const Window& window, const ViewOf<T>& input, const T* padding,
                      const Dims& output, Range pixels, const T** table) {
  const Index rows = pixels.size();
  if (window == Window{} && input.dims.pixels() == output.pixels()) {
    const T* pixel = input.pixel(pixels.begin);
    for (Index row = 0, stride = input.stride; row < rows; ++row, pixel += stride)
      table[row] = pixel;
    return;
  }
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output);
    for (Index tap_x = 0; tap_x < window.x.kernel; ++tap_x) {
      const auto source = [&](Index i) { return window.x.source(run.x + i, tap_x); };
      Range inside{0, run.count};
      while (inside.size() > 0 && source(inside.begin) < 0) ++inside.begin;
      while (inside.size() > 0 && source(inside.end - 1) >= input.dims.w) --inside.end;

      for (Index tap_y = 0; tap_y < window.y.kernel; ++tap_y) {
        const T** entries = table + (tap_y * window.x.kernel + tap_x) * rows;
        const Index y = window.y.source(run.y, tap_y);
        const Range real = y >= 0 && y < input.dims.h ? inside : Range{};
        std::fill(entries, entries + real.begin, padding);
        std::fill(entries + real.end, entries + run.count, padding);
        if (real.size() == 0) continue;
        const T* first = input.at(run.n, y, source(real.begin));
        const Index step = window.x.stride * input.stride;
        for (Index i = 0; i < real.size(); ++i) entries[real.begin + i] = first + i * step;
      }
    }
    table += run.count;
  }
}

}  // namespace ferry::cpu
