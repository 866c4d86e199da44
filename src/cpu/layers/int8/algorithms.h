// The ways to run a quantized convolution. All give the same sums, to the bit.
#pragma once

#include "cpu/layers/int8/filters.h"

namespace ferry::cpu {

bool has_integer_winograd(const Window& window);

/// Any convolution, as a GEMM, by indirection or after im2col.
Job schedule_direct(const IntegerConvolution& convolution, const Machine& machine, int threads);

/// The tile size that should be fastest, 2 or 4; or 0 for direct convolution.
Index choose_winograd_tile(const IntegerFilters& filters, const Window& window, const Dims& output,
                           const Machine& machine);

Job schedule_winograd(const IntegerConvolution& convolution, Index tile_size,
                      const Machine& machine, int threads);

}  // namespace ferry::cpu
