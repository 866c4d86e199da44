// 3x3 and 5x5 int8 depthwise convolution by dot-product instructions. ../depthwise.h has the rest.
#pragma once

#include "cpu/kernels/int8/convert.h"

namespace ferry::cpu {

struct DotDepthwise {
  Int8View input;
  Requantization output;
  Window window;
  const std::int8_t* weights = nullptr;  ///< [taps][channels], and `overrun_bytes` more.
};

/// True for a 3x3 or 5x5 window of stride 1 or 2, with no residual, and an activation that
/// is_applied_in_registers().
bool suits_dot_depthwise(Isa isa, const Window& window, const Requantization& output);

/// `rows` is numbered across the whole batch. `channels` starts on a whole vector.
void convolve(Isa isa, const DotDepthwise& depthwise, Range rows, Range channels);

}  // namespace ferry::cpu
