// Dynamic quantization: the rows of a GEMM's input are put on grids that are found as it runs.
#pragma once

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

/// real = byte * step + low
struct RowGrid {
  float step = 1;
  float low = 0;
};

constexpr RowGrid row_grid_of(const Quantization& quantization) {
  return {quantization.scale, -quantization.zero * quantization.scale};
}

/// A quantized row has its bytes, and then its RowGrid on a cache line of its own.
constexpr Index grid_offset(Index depth) { return round_up(depth, cache_line_bytes); }
constexpr Index quantized_row_bytes(Index depth) { return grid_offset(depth) + cache_line_bytes; }

inline ViewOf<std::uint8_t> grids_of(ViewOf<std::uint8_t> rows, Index depth) {
  rows.data += grid_offset(depth);
  return rows;
}

inline RowGrid& grid_at(const ViewOf<std::uint8_t>& grids, Index pixel) {
  return *reinterpret_cast<RowGrid*>(grids.pixel(pixel));
}

struct Extremes {
  float low = 0;
  float high = 0;
};

/// Of `count` floats, which is at least 1, each times its factor if there are any.
Extremes find_extremes(Isa isa, const float* from, const float* factors, Index count);

/// Multiplies each row by `factors`, if there are any, and quantizes it dynamically.
void quantize_by_row(Isa isa, const View& input, const float* factors,
                     const ViewOf<std::uint8_t>& output, Range pixels);

/// What ONNX's DynamicQuantizeLinear chooses for such values.
Quantization dynamic_quantization(Extremes extremes);

/// A row's grid reaches at least this high, so that its step is never 0.
constexpr float least_row_range = 1e-20F;

}  // namespace ferry::cpu
