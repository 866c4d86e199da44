#pragma once

#include "cpu/layers/filters.h"

namespace ferry::cpu {

/// Any convolution, as an indirect GEMM. With `is_prepadded`, the input is laid out as
/// Layer::prepadding() describes.
Job schedule_direct(const PackedConvolution& convolution, bool is_prepadded, const Machine& machine,
                    int threads);

}  // namespace ferry::cpu
