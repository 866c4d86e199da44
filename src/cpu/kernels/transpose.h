#pragma once

#include "base/isa.h"
#include "cpu/kernels/view.h"

namespace ferry::cpu {

/// to[column * to_stride + row] = from[row * from_stride + column]. It touches nothing else, so
/// either side may be the caller's memory.
void transpose(Isa isa, Index rows, Index columns, const float* from, Index from_stride, float* to,
               Index to_stride);

}  // namespace ferry::cpu
