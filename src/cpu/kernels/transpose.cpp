#include "cpu/kernels/transpose.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
struct Matrices {
  const T* from;
  Index from_stride;
  T* to;
  Index to_stride;
  T offset = 0;
};

/// Each round interleaves the upper half of the rows with the lower half.
template <int Size, typename T>
HWY_INLINE void transpose_block(const Matrices<T>& m, Index row, Index column) {
  const hn::FixedTag<T, Size> tag;
  hn::Vec<decltype(tag)> rows[Size];
  const T* from = m.from + row * m.from_stride + column;
  FERRY_UNROLL
  for (int i = 0; i < Size; ++i) {
    rows[i] = hn::LoadU(tag, from + i * m.from_stride);
    if constexpr (sizeof(T) == 1) rows[i] += hn::Set(tag, m.offset);
  }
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
  T* to = m.to + column * m.to_stride + row;
  FERRY_UNROLL
  for (int i = 0; i < Size; ++i) hn::StoreU(rows[i], tag, to + i * m.to_stride);
}

/// Covers the matrix with the largest blocks that fit. The last ones overlap their neighbours.
template <int Size, typename T>
void transpose_in_blocks(Index rows, Index columns, Matrices<T> m) {
  if constexpr (Size > 1) {
    if (rows < Size || columns < Size) {
      return transpose_in_blocks<(Size > 4 ? 4 : 1)>(rows, columns, m);
    }
  }
  // The inner loop runs along the side with the larger stride, so that side is a few sequential
  // streams for the hardware prefetcher.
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

template <typename T>
void transpose(Index rows, Index columns, const T* from, Index from_stride, T* to, Index to_stride,
               T offset) {
  constexpr int size = sizeof(T) == 1 ? 16 : lanes;
  const hn::FixedTag<T, size> tag;
  const auto read = [&](Index position) HWY_ATTR {
    const auto values = hn::LoadU(tag, from + position);
    return sizeof(T) == 1 ? values + hn::Set(tag, offset) : values;
  };
  const bool is_copy = (rows == 1 && to_stride == 1) || (columns == 1 && from_stride == 1);
  if (const Index count = rows * columns; is_copy && count >= size) {
    for (Index i = 0; i < count; i += size) {
      const Index position = std::min(i, count - size);
      hn::StoreU(read(position), tag, to + position);
    }
    return;
  }
  Index done = 0;
  if (rows == 3 && to_stride == 3) {  // A colour image.
    for (; done + size <= columns; done += size) {
      hn::StoreInterleaved3(read(done), read(from_stride + done), read(2 * from_stride + done), tag,
                            to + 3 * done);
    }
  }
  transpose_in_blocks<size, T>(
      rows, columns - done, {from + done, from_stride, to + done * to_stride, to_stride, offset});
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void transpose(Isa isa, Index rows, Index columns, const float* from, Index from_stride, float* to,
               Index to_stride) {
  FERRY_FOR_ISA(isa, transpose<float>)(rows, columns, from, from_stride, to, to_stride, 0);
}

void transpose(Isa isa, Index rows, Index columns, const std::uint8_t* from, Index from_stride,
               std::uint8_t* to, Index to_stride, std::uint8_t offset) {
  FERRY_FOR_ISA(isa, transpose<std::uint8_t>)(rows, columns, from, from_stride, to, to_stride,
                                              offset);
}

}  // namespace ferry::cpu
#endif
