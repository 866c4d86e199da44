// GEMM in bfloat16, with float sums, by AVX-512's BF16 instructions.

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/bf16.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/sparse-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

struct Bf16Dot {
  using Element = float;
  static constexpr int unroll = 2;

  template <int Lane>
  static HWY_INLINE void add(Vector& sum, Vector a, Vector b) {
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }

  static HWY_INLINE Vector add_from(Vector sum, Vector a, const float* b) {
    asm("vdpbf16ps %2, %1, %0"
        : "+v"(sum.raw)
        : "v"(a.raw), "m"(*reinterpret_cast<const __m512*>(b)));
    return sum;
  }
};

HWY_INLINE Vector narrow(Vector low, Vector high) {
  Vector pairs;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs.raw) : "v"(low.raw), "v"(high.raw));
  return pairs;
}

}  // namespace

#endif

#if HWY_TARGET == HWY_AVX3
/// Rounds to nearest.
void f32_to_bf16(const float* from, Index count, float* to) {
  for (; count >= 2 * lanes; count -= 2 * lanes, from += 2 * lanes, to += lanes) {
    store(narrow(load(from), load(from + lanes)), to);
  }
  if (count == 0) return;
  const Vector high = count > lanes ? hn::LoadN(Floats(), from + lanes, count - lanes) : splat(0);
  store(narrow(hn::LoadN(Floats(), from, count), high), to);
}

void bf16_gemm(const Gemm& gemm) { gemm_in_blocks<Bf16Dot>(gemm); }

void bf16_sparse_gemm(const SparseGemm& sparse) { sparse_gemm_in_slices<Bf16Dot>(sparse); }

#endif

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
