#pragma once

#include <vector>

#include "cpu/kernels/activation.h"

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

/// The same for the squares of x - mean, with a mean for each channel.
void sum_squares(Isa isa, const View& input, Range pixels, Range channels, const float* means,
                 float* result);

/// For each position along an axis of an output, the offsets of the inputs that it sums.
struct TapOffsets {
  std::vector<Index> starts{0};  ///< Into `offsets`, and then its size.
  std::vector<Index> offsets;
};

/// col2im: each output pixel sums the input at each pair of its row's and its column's offsets.
void sum_taps(Isa isa, const View& input, const TapOffsets& rows, const TapOffsets& columns,
              const Epilogue& epilogue, const View& output, Range pixels);

}  // namespace ferry::cpu
