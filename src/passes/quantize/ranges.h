// Chooses an activation's scale and zero point (its Grid) from its calibration histogram.
#pragma once

#include "ir/graph.h"
#include "passes/quantize/histogram.h"
#include "passes/quantize/settings.h"

namespace ferry::passes::quantization {

/// Step q, from 0 to 255, stands for (q - zero) * scale. As int8, q and `zero` are 128 less.
struct Grid {
  float scale = 1;
  int zero = 0;

  Range range() const { return {-zero * double{scale}, (255 - zero) * double{scale}}; }
};

Grid grid_over(Range range, bool is_symmetric);

/// The histogram is that of `value`, and finite.
Grid choose_grid(const ir::Value& value, const Histogram& histogram, const Settings& settings);

}  // namespace ferry::passes::quantization
