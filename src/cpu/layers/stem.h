// Choosing and scheduling kernels/stem.h.
#pragma once

#include "cpu/layers/filters.h"

namespace ferry::cpu {

/// Whether the kernel takes the layer, and the layer is large enough to repay its transforms.
bool is_winograd_stem(const Window& window, Index inputs, const Dims& output);

/// Adds bottom and right padding, so that the last tiles lie inside the padded input.
Window prepadding_for_stem(Window window, const Dims& input, const Dims& output);

/// Transforms direct convolution's panels into one panel for all outputs.
std::vector<Panel> transform_stem(std::span<const Panel> panels, const Window& window,
                                  const Machine& machine, WeightStore& store);

/// The input must be padded by prepadding_for_stem(), and the panel come from transform_stem().
Job schedule_stem(const PackedConvolution& convolution, const Machine& machine, int threads);

}  // namespace ferry::cpu
