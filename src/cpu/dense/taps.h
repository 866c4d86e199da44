// Pools and resizes are separable, so each works along one axis at a time.
#pragma once

#include <cmath>

#include "cpu/dense/arrays.h"

namespace ferry::cpu::dense {

struct Tap {
  Index source = 0;
  float weight = 1;
};

/// For each place of the result, the places that it reads.
using Taps = std::vector<std::vector<Tap>>;

inline float cubic_weight(float distance, float a) {
  const float x = std::abs(distance);
  return x <= 1  ? ((a + 2) * x - (a + 3)) * x * x + 1
         : x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
                 : 0;
}

enum class Mix { weighted_sum, max };
Tensor mix_along(const Context& context, const Tensor& x, Index axis, const Taps& taps, Mix mix);

}  // namespace ferry::cpu::dense
