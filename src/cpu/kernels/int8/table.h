// A 256-entry lookup table, for any elementwise function of one int8 tensor.
#pragma once

#include <array>

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

using Int8Table = std::array<std::uint8_t, 256>;

void look_up(Isa isa, const Int8Table& table, const Int8View& input, const Int8View& output,
             Range pixels);

}  // namespace ferry::cpu
