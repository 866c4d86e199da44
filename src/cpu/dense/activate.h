#pragma once

#include <algorithm>
#include <array>

#include "cpu/kernels/activation.h"

namespace ferry::cpu::dense {

/// The kernel takes whole vectors, so the elements go by way of a block that has room for those.
inline void activate_floats(Isa isa, const Activation& activation, const float* from, float* to,
                            Index count) {
  constexpr Index block = 1024;
  std::array<float, block> room{};
  for (Index first = 0; first < count; first += block) {
    const View view{room.data(), {.c = std::min(block, count - first)}, block};
    std::copy_n(from + first, view.dims.c, room.begin());
    activate(isa, view, view, activation, {0, 1});
    std::copy_n(room.begin(), view.dims.c, to + first);
  }
}

}  // namespace ferry::cpu::dense
