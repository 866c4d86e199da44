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

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
