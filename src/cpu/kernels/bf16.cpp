#include "cpu/kernels/bf16.h"

#include <cstdlib>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/bf16.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/sparse-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

struct PairProducts {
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

void narrow_to_bf16(const float* from, Index count, float* to) {
  for (; count >= 2 * lanes; count -= 2 * lanes, from += 2 * lanes, to += lanes) {
    store(narrow(load(from), load(from + lanes)), to);
  }
  if (count == 0) return;
  const Vector high = count > lanes ? hn::LoadN(Floats(), from + lanes, count - lanes) : splat(0);
  store(narrow(hn::LoadN(Floats(), from, count), high), to);
}

void multiply_bf16(const Gemm& gemm) { multiply_in_blocks<PairProducts>(gemm); }
void multiply_sparse_bf16(const SparseGemm& sparse) { multiply_in_slices<PairProducts>(sparse); }

#else
void narrow_to_bf16(const float* /*from*/, Index /*count*/, float* /*to*/) { std::abort(); }
void multiply_bf16(const Gemm& /*gemm*/) { std::abort(); }
void multiply_sparse_bf16(const SparseGemm& /*sparse*/) { std::abort(); }
#endif

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

bool has_bf16([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  return isa == Isa::avx512_vnni && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

void narrow_to_bf16(const float* from, Index count, float* to) {
  FERRY_FOR_ISA(Isa::avx512, narrow_to_bf16)(from, count, to);
}

void multiply_bf16(const Gemm& gemm) { FERRY_FOR_ISA(Isa::avx512, multiply_bf16)(gemm); }

void multiply_bf16(const SparseGemm& sparse) {
  FERRY_FOR_ISA(Isa::avx512, multiply_sparse_bf16)(sparse);
}

}  // namespace ferry::cpu
#endif
