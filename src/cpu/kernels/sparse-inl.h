// The sparse GEMM, for any multiply-add instruction with float accumulators.
#if defined(FERRY_CPU_SPARSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_SPARSE_INL_H
#undef FERRY_CPU_SPARSE_INL_H
#else
#define FERRY_CPU_SPARSE_INL_H
#endif

#include <bit>

#include "cpu/kernels/gemm-inl.h"
#include "cpu/kernels/sparse.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

/// A mask of the first `count` bits, with `count` clamped to 0..64.
constexpr NonzeroMask first_marks(Index count) {
  return count >= marked_elements ? ~NonzeroMask{0}
                                  : (NonzeroMask{1} << std::max<Index>(count, 0)) - 1;
}

/// Up to 64 rows of B, which stay in L1 while every row of A is multiplied by them.
struct Slice {
  const float* const* a = nullptr;
  Index a_offset = 0;
  const NonzeroMask* marks = nullptr;
  NonzeroMask inside = 0;  ///< The elements within this K block.
  const float* b = nullptr;
  const float* coming_b = nullptr;  ///< A later slice of B, to prefetch.
  Index panel_stride = 0;

  const float* starts = nullptr;  ///< The accumulators' initial values.
  Index start_stride = 0;
  float* sums = nullptr;
  bool is_last = false;  ///< Of its K block, so the sums go to C.
};

/// One row of C, in `Panels` panels of `Vectors` vectors. `Multiplier::add_from(sum, a, b)` is sum
/// + a * load(b).
template <typename Multiplier, int Panels, int Vectors>
class Row {
 public:
  static constexpr int count = Panels * Vectors;

  HWY_INLINE explicit Row(const float* starts) {
    FERRY_UNROLL
    for (int v = 0; v < count; ++v) sums_[v] = load(starts + v * lanes);
  }

  HWY_INLINE void accumulate(const float* a, NonzeroMask marks, const float* b,
                             Index panel_stride) {
    for (; marks != 0; marks &= marks - 1) {
      const std::size_t k = std::countr_zero(marks);
      const Vector value = splat(a[k]);
      const float* weights = opaque(b + k * Vectors * lanes);
      FERRY_UNROLL
      for (int v = 0; v < count; ++v) {
        const Index offset = v / Vectors * panel_stride + v % Vectors * lanes;
        sums_[v] = Multiplier::add_from(sums_[v], value, weights + offset);
      }
    }
  }

  HWY_INLINE void add(const float* residual) {
    FERRY_UNROLL
    for (int v = 0; v < count; ++v) sums_[v] += load(residual + v * lanes);
  }

  HWY_INLINE void limit(Vector low, Vector high) {
    FERRY_UNROLL
    for (int v = 0; v < count; ++v) sums_[v] = clamp(sums_[v], low, high);
  }

  HWY_INLINE void write(float* to) const {
    FERRY_UNROLL
    for (int v = 0; v < count; ++v) store(sums_[v], to + v * lanes);
  }

 private:
  Vector sums_[count];
};

template <Index Floats>
HWY_INLINE void prefetch(const float* from) {
  FERRY_UNROLL
  for (Index i = 0; i < Floats; i += cache_line_floats) __builtin_prefetch(from + i);
}

template <typename Multiplier, int Panels, int Vectors>
HWY_NOINLINE void sparse_gemm_ukernel(const Gemm& given_block, const Slice& given_slice) {
  constexpr Index columns = Panels * Vectors * lanes;
  constexpr Index slice_floats = marked_elements * Vectors * lanes;
  constexpr Index rows_ahead = 3;
  const Gemm block = given_block;  // Local copies, which no store can alias.
  const Slice slice = given_slice;
  const Vector low = splat(block.activation.low);
  const Vector high = splat(block.activation.high);
  const Index step = round_up(divide_up(slice_floats, block.rows), cache_line_floats);
  for (Index r = 0, fetched = 0; r < block.rows; ++r) {
    for (const Index due = std::min(fetched + step, slice_floats); fetched < due;
         fetched += cache_line_floats) {
      FERRY_UNROLL
      for (int p = 0; p < Panels; ++p)
        __builtin_prefetch(slice.coming_b + p * slice.panel_stride + fetched, 0, 2);
    }

    Row<Multiplier, Panels, Vectors> row(slice.starts + r * slice.start_stride);
    row.accumulate(slice.a[r] + slice.a_offset, slice.marks[r] & slice.inside, slice.b,
                   slice.panel_stride);
    if (!slice.is_last) {
      row.write(slice.sums + r * columns);
      continue;
    }
    const Index coming = std::min(r + rows_ahead, block.rows - 1);
    if (block.residual != nullptr) {
      prefetch<columns>(block.residual + coming * block.residual_stride);
      row.add(block.residual + r * block.residual_stride);
    }
    if (block.residual != block.c) prefetch<columns>(block.c + coming * block.c_stride);
    row.limit(low, high);
    row.write(block.c + r * block.c_stride);
  }
}

template <typename Multiplier, int... Indices>
constexpr auto list_slice_kernels(std::integer_sequence<int, Indices...>) {
  return std::array{
      sparse_gemm_ukernel<Multiplier, Indices / tile_vectors + 1, Indices % tile_vectors + 1>...};
}

template <typename Multiplier>
void sparse_gemm_in_slices(const SparseGemm& sparse) {
  static constexpr auto kernels =
      list_slice_kernels<Multiplier>(std::make_integer_sequence<int, most_sparse_vectors>());
  static constexpr float zeros[most_sparse_vectors * lanes] = {};
  constexpr Index slices_ahead = 3;
  const Gemm& gemm = sparse.gemm;
  const auto kernel = kernels[(sparse.panels - 1) * tile_vectors + gemm.vectors - 1];
  const Index words = divide_up(gemm.depth, marked_elements);
  const Index row_floats = gemm.vectors * lanes;
  for_each_block(gemm, [&](const Gemm& block) HWY_ATTR {
    Slice slice{.panel_stride = gemm.taps * gemm.depth * row_floats,
                .starts = block.bias != nullptr ? block.bias : zeros,
                .sums = sparse.sums};
    const Range taps{(block.a - gemm.a) / gemm.rows, (block.a - gemm.a) / gemm.rows + block.taps};
    const Range depth{block.a_offset, block.a_offset + block.depth};
    for (Index tap = taps.begin; tap < taps.end; ++tap) {
      for (Index word = depth.begin / marked_elements; word * marked_elements < depth.end; ++word) {
        const Index k = word * marked_elements;
        slice.a = gemm.a + tap * gemm.rows;
        slice.a_offset = k;
        slice.marks = sparse.marks + (tap * words + word) * gemm.rows;
        slice.inside = first_marks(depth.end - k) & ~first_marks(depth.begin - k);
        slice.b = gemm.b + (tap * gemm.depth + k) * row_floats;
        // Past the end of these panels, prefetch the next group's.
        const Index coming = (tap * gemm.depth + k + slices_ahead * marked_elements) * row_floats;
        slice.coming_b = gemm.b + coming +
                         coming / slice.panel_stride * (sparse.panels - 1) * slice.panel_stride;
        slice.is_last = tap + 1 == taps.end && k + marked_elements >= depth.end;
        kernel(block, slice);
        slice.starts = sparse.sums;
        slice.start_stride = sparse.panels * row_floats;
      }
    }
  });
  finish(gemm.activation, gemm.c, gemm.c_stride, gemm.rows, sparse.panels * row_floats);
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
