#pragma once

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

/// to[column * to_stride + row] = from[row * from_stride + column]. It touches nothing else, so
/// either side may be the caller's memory.
void transpose(Isa isa, Index rows, Index columns, const float* from, Index from_stride, float* to,
               Index to_stride);

/// Also adds `offset` to each byte: 128 converts between int8 and the engine's uint8.
void transpose(Isa isa, Index rows, Index columns, const std::uint8_t* from, Index from_stride,
               std::uint8_t* to, Index to_stride, std::uint8_t offset = 0);

}  // namespace ferry::cpu
