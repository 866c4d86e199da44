// Pools and resizes are separable, so each works along one axis at a time.
#pragma once

#include "cpu/dense/arrays.h"

namespace ferry::cpu::dense {

struct Tap {
  Index source = 0;
  float weight = 1;
};

/// For each place of the result, the places that it reads.
using Taps = std::vector<std::vector<Tap>>;

enum class Mix { weighted_sum, max };
Tensor mix_along(const Context& context, const Tensor& x, Index axis, const Taps& taps, Mix mix);

}  // namespace ferry::cpu::dense
