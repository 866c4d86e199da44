#pragma once

#include "cpu/kernels/activation.h"

namespace ferry::cpu {

/// A convolution with one filter for each channel.
struct Depthwise {
  View input;
  View output;
  Window window;
  const float* weights = nullptr;  ///< [channels / lanes][taps][lanes]
  Epilogue epilogue;
};

void convolve(Isa isa, const Depthwise& depthwise, Range pixels);

}  // namespace ferry::cpu
