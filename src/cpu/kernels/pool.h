#pragma once

#include "base/isa.h"
#include "cpu/kernels/view.h"

namespace ferry::cpu {

enum class Pooling {
  max,
  average,         ///< Of the taps inside the picture.
  average_padded,  ///< Of all taps, with the padding as zeros.
};

void pool(Isa isa, Pooling pooling, const Window& window, const View& input, const View& output,
          Range pixels);

/// The mean of picture `n`. `channels` starts on a whole vector.
void average_picture(Isa isa, const View& input, const View& output, Index n, Range channels);

}  // namespace ferry::cpu
