// Choosing and scheduling kernels/stem.h.
#pragma once

#include "cpu/layers/filters.h"

namespace ferry::cpu {

/// Whether the kernel takes the layer, and the layer is large enough to repay its transforms.
bool is_winograd_stem(const Window& window, Index inputs, const Dims& output);

/// The window with more padding after the image, so that the last tiles lie inside the padded
/// input.
Window frame_for_stem(Window window, const Dims& input, const Dims& output);

/// One panel for all the outputs, from those of direct convolution.
std::vector<Panel> transform_stem(std::span<const Panel> panels, const Window& window,
                                  const Machine& machine, WeightStore& store);

/// The convolution's input is padded so, and its panel is that one.
Job schedule_stem(const PackedConvolution& convolution, const Machine& machine, int threads);

}  // namespace ferry::cpu
