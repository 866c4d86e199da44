#include "cpu/kernels/gemm.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

struct F32Fma {
  using Element = float;
  static constexpr int unroll = 4;

  /// In assembly: with intrinsics, g++ moves the accumulators between registers or spills them.
  template <int Lane>
  static HWY_INLINE void add(Vector& sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_ARCH_ARM_A64
    asm volatile("fmla %0.4s, %2.4s, %1.s[%3]" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw), "i"(Lane));
#else
    sum = hn::MulAdd(a, b, sum);
#endif
  }
};

}  // namespace

void f32_gemm(const Gemm& gemm) { gemm_in_blocks<F32Fma>(gemm); }

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
namespace {

/// A narrow panel gets a taller tile, to have sums enough to hide the latency of each. Returns the
/// rows that are done.
template <int Vectors>
Index multiply_tiles(const StridedGemm& given) {
  constexpr int rows = std::min(2 * mr, mr * tile_vectors / Vectors);
  const StridedGemm strided = given;
  const Gemm& gemm = strided.gemm;
  Index row = 0;
  for (; row + rows <= gemm.rows; row += rows) {
    Tile<F32Fma, rows, Vectors> tile;
    tile.start(gemm);
    tile.prefetch(gemm.c + row * gemm.c_stride, gemm.c_stride);
    tile.accumulate(strided, row);
    if (gemm.residual != nullptr) tile.add_residual(gemm, row);
    tile.write(gemm, row);
    finish(given.gemm.activation, gemm.c + row * gemm.c_stride, gemm.c_stride, rows,
           Vectors * lanes);
  }
  return row;
}

}  // namespace

void f32_strided_gemm(const StridedGemm& strided) {
  static constexpr auto widths = []<int... V>(std::integer_sequence<int, V...>) {
    return std::array{multiply_tiles<V + 1>...};
  }(std::make_integer_sequence<int, tile_vectors>());
  Gemm rest = strided.gemm;
  const Index done = widths[rest.vectors - 1](strided);
  if ((rest.rows -= done) == 0) return;

  std::array<const float*, 2 * mr * StridedGemm::most_taps> table;
  for (Index tap = 0; tap < rest.taps; ++tap) {
    for (Index row = 0; row < rest.rows; ++row)
      table[tap * rest.rows + row] =
          strided.a + (done + row) * strided.row_stride + tap * strided.tap_stride;
  }
  rest.a = table.data();
  rest.c += done * rest.c_stride;
  if (rest.residual != nullptr) rest.residual += done * rest.residual_stride;
  f32_gemm(rest);
}
#endif

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
