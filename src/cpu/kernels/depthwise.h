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

/// The most taps for which a sum of 8-bit products is exact in a float.
constexpr Index most_depthwise_taps = (1 << 24) / (255 * 255);

/// The int8 version, which accumulates exactly in floats. With no reduction over channels, that
/// beats widening integer multiplies on every instruction set.
struct Int8Depthwise {
  Int8View input;
  Requantization output;
  Window window;
  const float* weights = nullptr;
};

/// `rows` is numbered across the whole batch. `channels` starts on a cache line of floats.
void convolve(Isa isa, const Depthwise& depthwise, Range rows, Range channels);
void convolve(Isa isa, const Int8Depthwise& depthwise, Range rows, Range channels);

}  // namespace ferry::cpu
