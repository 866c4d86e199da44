#pragma once

#include "cpu/kernels/int8/gemm.h"

namespace ferry::cpu {

/// Copies the window of each output pixel into a row of the matrix product's A: [taps][channels].
struct Gather {
  Int8View input;
  Dims output;
  Window window;
  Range channels;
  const std::uint8_t* padding = nullptr;  ///< One input pixel that stands for zeros.
  Packing packing = Packing::s16;
};

/// Rows are `row_stride` elements apart, which must leave `overrun_bytes` after each to write over.
void gather_windows(Isa isa, const Gather& gather, Range pixels, std::int32_t* rows,
                    Index row_stride);

}  // namespace ferry::cpu
