#pragma once

#include "cpu/kernels/int8/gemm.h"

namespace ferry::cpu {

/// im2col: copies each output pixel's window into a row of the GEMM's A, as [taps][channels].
struct Im2col {
  Int8View input;
  Dims output;
  Window window;
  Range channels;
  const std::uint8_t* padding = nullptr;  ///< One input pixel filled with the zero point.
  Packing packing = Packing::s16;
};

/// Rows are `row_stride` elements apart, and each needs `overrun_bytes` of writable slack.
void im2col(Isa isa, const Im2col& gather, Range pixels, std::int32_t* rows, Index row_stride);

}  // namespace ferry::cpu
