#pragma once

#include "cpu/kernels/int8/convert.h"

namespace ferry::cpu {

/// A convolution with one filter for each channel.
struct Depthwise {
  View input;
  View output;
  Window window;
  const float* weights = nullptr;  ///< [channels / lanes][taps][lanes]
  Epilogue epilogue;
};

/// The most taps whose sum of bytes' products is exact in a float.
constexpr Index most_depthwise_taps = (1 << 24) / (255 * 255);

/// The same on bytes, with whole numbers as floats. When there is no sum over channels, that is
/// faster than any instruction set's integers.
struct Int8Depthwise {
  Int8View input;
  Requantization output;
  Window window;
  const float* weights = nullptr;
};

/// `rows` count through all the images of the batch. `channels` starts on a cache line of floats.
void convolve(Isa isa, const Depthwise& depthwise, Range rows, Range channels);
void convolve(Isa isa, const Int8Depthwise& depthwise, Range rows, Range channels);

}  // namespace ferry::cpu
