// The usual depthwise convolutions by the dot product of bytes. ../depthwise.h does all the others.
#pragma once

#include "cpu/kernels/int8/convert.h"

namespace ferry::cpu {

struct DotDepthwise {
  Int8View input;
  Requantization output;
  Window window;
  const std::int8_t* weights = nullptr;  ///< [taps][channels], and `overrun_bytes` more.
};

/// A square window of 3 or 5, at a stride of 1 or 2, that gives bytes and adds no residual.
bool suits_dot_depthwise(Isa isa, const Window& window, const Requantization& output);

/// `rows` count through all the images of the batch. `channels` starts on a whole vector.
void convolve(Isa isa, const DotDepthwise& depthwise, Range rows, Range channels);

}  // namespace ferry::cpu
