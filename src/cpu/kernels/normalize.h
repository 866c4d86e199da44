// Layer norm and softmax: kernels that reduce over a pixel's channels, and then scale them.
#pragma once

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

/// output = (input - mean) / sqrt(variance + epsilon) * scale + shift
void normalize(Isa isa, const View& input, const float* scale, const float* shift, float epsilon,
               const View& output, Range pixels);

/// One query's attention scores. The row is padded to whole vectors.
struct Scores {
  float* data = nullptr;
  Index keys = 0;
  float scale = 1;
  const float* mask = nullptr;  ///< Added after the scale, if there is one.
  bool mask_repeats = false;    ///< One value, broadcast over the keys.
};

/// Turns the scores into softmax's numerators, and gives their sum.
float exponentiate(Isa isa, const Scores& scores);

/// Writes exactly `count` elements, though it reads whole vectors.
void scale_exactly(Isa isa, const float* from, float factor, Index count, float* to);

}  // namespace ferry::cpu
