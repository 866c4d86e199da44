// Any function of one byte.
#pragma once

#include <array>

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

using ByteTable = std::array<std::uint8_t, 256>;

void look_up(Isa isa, const ByteTable& table, const ByteView& input, const ByteView& output,
             Range pixels);

}  // namespace ferry::cpu
