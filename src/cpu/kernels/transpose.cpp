#include "cpu/kernels/transpose.h"

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE void transpose_4x4(const float* from, Index from_stride, float* to, Index to_stride) {
  const hn::FixedTag<float, 4> four;
  const auto row = [&](Index i) HWY_ATTR { return hn::LoadU(four, from + i * from_stride); };
  const auto left_even = hn::InterleaveLower(four, row(0), row(2));
  const auto left_odd = hn::InterleaveLower(four, row(1), row(3));
  const auto right_even = hn::InterleaveUpper(four, row(0), row(2));
  const auto right_odd = hn::InterleaveUpper(four, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(four, left_even, left_odd), four, to);
  hn::StoreU(hn::InterleaveUpper(four, left_even, left_odd), four, to + to_stride);
  hn::StoreU(hn::InterleaveLower(four, right_even, right_odd), four, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(four, right_even, right_odd), four, to + 3 * to_stride);
}

void transpose_one_by_one(Range rows, Range columns, const float* from, Index from_stride,
                          float* to, Index to_stride) {
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

}  // namespace

void transpose(Index rows, Index columns, const float* from, Index from_stride, float* to,
               Index to_stride) {
  Index column = 0;
  if (rows == 3 && to_stride == 3) {  // A colour picture.
    for (; column + lanes <= columns; column += lanes) {
      hn::StoreInterleaved3(load(from + column), load(from + from_stride + column),
                            load(from + 2 * from_stride + column), Floats(), to + 3 * column);
    }
    return transpose_one_by_one({0, rows}, {column, columns}, from, from_stride, to, to_stride);
  }

  // A band of rows fills one cache line of the result at a time.
  const Index whole_rows = rows / 4 * 4;
  const Index whole_columns = columns / 4 * 4;
  for (Index band = 0; band < whole_rows; band += cache_line_floats) {
    const Index band_end = std::min(band + cache_line_floats, whole_rows);
    for (column = 0; column < whole_columns; column += 4) {
      for (Index row = band; row < band_end; row += 4) {
        transpose_4x4(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                      to_stride);
      }
    }
  }
  transpose_one_by_one({0, whole_rows}, {whole_columns, columns}, from, from_stride, to, to_stride);
  transpose_one_by_one({whole_rows, rows}, {0, columns}, from, from_stride, to, to_stride);
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void transpose(Isa isa, Index rows, Index columns, const float* from, Index from_stride, float* to,
               Index to_stride) {
  FERRY_FOR_ISA(isa, transpose)(rows, columns, from, from_stride, to, to_stride);
}

}  // namespace ferry::cpu
#endif
