#include "cpu/kernels/gemm.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

struct FloatProducts {
  using Element = float;
  static constexpr int unroll = 4;

  /// Given the intrinsics, g++ shuffles the sums from one register to another, or spills them.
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

constexpr RegisterTile register_tile = {lanes, tile_rows, tile_vectors};

void multiply(const Gemm& gemm) { multiply_in_blocks<FloatProducts>(gemm); }

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

RegisterTile register_tile(Isa isa) { return FERRY_FOR_ISA(isa, register_tile); }

void multiply(Isa isa, const Gemm& gemm) { FERRY_FOR_ISA(isa, multiply)(gemm); }

}  // namespace ferry::cpu
#endif
