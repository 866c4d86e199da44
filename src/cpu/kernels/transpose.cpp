#include "cpu/kernels/transpose.h"

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

struct Matrices {
  const float* from;
  Index from_stride;
  float* to;
  Index to_stride;
};

/// Each round interleaves the upper half of the rows with the lower half.
template <int Size>
HWY_INLINE void transpose_block(const Matrices& m, Index row, Index column) {
  const hn::FixedTag<float, Size> tag;
  hn::Vec<decltype(tag)> rows[Size];
  const float* from = m.from + row * m.from_stride + column;
  FERRY_UNROLL
  for (int i = 0; i < Size; ++i) rows[i] = hn::LoadU(tag, from + i * m.from_stride);
  if constexpr (Size > 1) {
    FERRY_UNROLL
    for (int round = 1; round < Size; round *= 2) {
      hn::Vec<decltype(tag)> mixed[Size];
      FERRY_UNROLL
      for (int i = 0; i < Size / 2; ++i) {
        mixed[2 * i] = hn::InterleaveWholeLower(tag, rows[i], rows[i + Size / 2]);
        mixed[2 * i + 1] = hn::InterleaveWholeUpper(tag, rows[i], rows[i + Size / 2]);
      }
      FERRY_UNROLL
      for (int i = 0; i < Size; ++i) rows[i] = mixed[i];
    }
  }
  float* to = m.to + column * m.to_stride + row;
  FERRY_UNROLL
  for (int i = 0; i < Size; ++i) hn::StoreU(rows[i], tag, to + i * m.to_stride);
}

/// Covers the matrix with the largest blocks that fit. The last ones overlap their neighbours.
template <int Size>
void transpose_in_blocks(Index rows, Index columns, Matrices m) {
  if constexpr (Size > 1) {
    if (rows < Size || columns < Size) {
      return transpose_in_blocks<(Size > 4 ? 4 : 1)>(rows, columns, m);
    }
  }
  // The inner loop runs along the side whose rows lie further apart, which makes those into a few
  // streams that the processor prefetches.
  const bool along_source = m.from_stride > m.to_stride;
  const Index outer_size = along_source ? rows : columns;
  const Index inner_size = along_source ? columns : rows;
  for (Index outer = 0; outer < outer_size; outer += Size) {
    const Index i = std::min(outer, outer_size - Size);
    for (Index inner = 0; inner < inner_size; inner += Size) {
      const Index j = std::min(inner, inner_size - Size);
      transpose_block<Size>(m, along_source ? i : j, along_source ? j : i);
    }
  }
}

}  // namespace

void transpose(Index rows, Index columns, const float* from, Index from_stride, float* to,
               Index to_stride) {
  Index done = 0;
  if (rows == 3 && to_stride == 3) {  // A colour picture.
    for (; done + lanes <= columns; done += lanes) {
      hn::StoreInterleaved3(load(from + done), load(from + from_stride + done),
                            load(from + 2 * from_stride + done), Floats(), to + 3 * done);
    }
  }
  transpose_in_blocks<lanes>(rows, columns - done,
                             {from + done, from_stride, to + done * to_stride, to_stride});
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
