// Chooses an activation's scale and zero point (its QuantParams) from its calibration histogram.
#pragma once

#include "ir/graph.h"
#include "passes/quantize/histogram.h"
#include "passes/quantize/settings.h"

namespace ferry::passes::quantization {

/// Step q, from 0 to 255, stands for (q - zero) * scale. As int8, q and `zero` are 128 less.
struct QuantParams {
  float scale = 1;
  int zero = 0;

  Range range() const { return {-zero * double{scale}, (255 - zero) * double{scale}}; }
};

QuantParams grid_over(Range range, bool is_symmetric);

/// The histogram is that of `value`, and finite.
QuantParams choose_quant_params(const ir::Value& value, const Histogram& histogram,
                                const Settings& settings);

}  // namespace ferry::passes::quantization
