// 3 x 3 convolution in fewer multiplications; cpu/kernels/winograd.h has the algebra.
#pragma once

#include "cpu/layers/filters.h"

namespace ferry::cpu {

/// The tile size that should be fastest, 2 or 4; or 0 for direct convolution. It ignores the thread
/// count, so that results do not depend on it.
Index choose_winograd_tile(const PackedConvolution& convolution, const Machine& machine);

/// The same panels, with points in place of taps.
std::vector<Panel> transform_panels(std::span<const Panel> panels, Index tile_size,
                                    const Machine& machine, WeightStore& store);

/// The convolution's panels must have been transformed for this tile size.
Job schedule_winograd(const PackedConvolution& convolution, Index tile_size, const Machine& machine,
                      int threads);

}  // namespace ferry::cpu
