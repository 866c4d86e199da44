// Convolution in fewer multiplications; cpu/kernels/winograd.h has the algebra.
#pragma once

#include "cpu/layers/filters.h"

namespace ferry::cpu {

/// The tile size that should be fastest, or 0 for direct convolution. It ignores the thread
/// count, so that results do not depend on it.
Index choose_winograd_tile(const PackedConvolution& convolution, const Machine& machine);

/// The same panels, with points in place of taps.
std::vector<Panel> transform_panels(std::span<const Panel> panels, const Window& window,
                                    Index tile_size, const Machine& machine, WeightStore& store);

/// The convolution's panels must have been transformed for this tile size.
Job schedule_winograd(const PackedConvolution& convolution, Index tile_size, const Machine& machine,
                      int threads);

}  // namespace ferry::cpu
