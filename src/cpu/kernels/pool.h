#pragma once

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

enum class Pooling {
  max,
  average,         ///< Of the taps inside the image.
  average_padded,  ///< Of all taps, with the padding as zeros.
};

void pool(Isa isa, Pooling pooling, const Window& window, const View& input, const View& output,
          Range pixels);

/// The most uint8 values whose sum fits in an int32.
constexpr Index largest_int8_window = 1 << 23;

/// Max pooling keeps the input's quantization.
void pool(Isa isa, Pooling pooling, const Window& window, const Int8View& input,
          const Int8View& output, Range pixels);

/// Writes `scale` times the sum over `pixels` to `result`. `channels` starts on a whole vector.
void sum_pixels(Isa isa, const View& input, Range pixels, Range channels, float scale,
                float* result);

}  // namespace ferry::cpu
