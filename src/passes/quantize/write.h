// Makes the int8 model, for one choice of layers.
#pragma once

#include <vector>

#include "passes/quantize/calibration.h"
#include "passes/quantize/placement.h"

namespace ferry::passes::quantization {

/// Static layers get QuantizeLinear and DequantizeLinear, which need opset 13.
Module write_int8(const Module& module, const std::vector<Layer>& layers,
                  const Placement& placement, const Calibration& calibration,
                  const Settings& settings);

}  // namespace ferry::passes::quantization
