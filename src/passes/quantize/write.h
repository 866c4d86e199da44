// Makes the int8 model, for one choice of layers.
#pragma once

#include <vector>

#include "passes/quantize/calibration.h"
#include "passes/quantize/placement.h"

namespace ferry::passes::quantization {

/// With QuantizeLinear and DequantizeLinear, from opset 13.
Module write_static(const Module& module, const std::vector<Layer>& layers,
                    const Placement& placement, const Calibration& calibration,
                    const Settings& settings);

/// With DynamicQuantizeLinear and MatMulInteger, from opset 11.
Module write_dynamic(const Module& module, const std::vector<Layer>& layers,
                     const Calibration& calibration);

}  // namespace ferry::passes::quantization
