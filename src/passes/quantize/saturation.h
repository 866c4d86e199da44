// Without VNNI, ONNX Runtime's x86 kernels add each two neighbouring uint8 x int8 products in 16
// bits, and clip what does not fit. This works out whether they would, on any machine.
#pragma once

#include <vector>

#include "passes/common/matrix.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/ranges.h"

namespace ferry::passes::quantization {

enum class Saturates { never, possibly, on_samples };

/// `grids` has the grid that each of the patches is put on.
Saturates find_saturation(const Layer& layer, const Tensor& weights, const Matrix& patches,
                          const std::vector<QuantParams>& grids);

}  // namespace ferry::passes::quantization
