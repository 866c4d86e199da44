// What the kernels share. Highway includes this once for each instruction set.
#if defined(FERRY_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_VECTORS_INL_H
#undef FERRY_CPU_VECTORS_INL_H
#else
#define FERRY_CPU_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include "cpu/kernels/activation.h"

/// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define FERRY_UNROLL _Pragma("GCC unroll 64")

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Index lanes = hn::MaxLanes(Floats());

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Floats(), to); }
HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }

/// Hides an address from the optimizer. Otherwise g++ precomputes every address of a tile and
/// spills them all, which costs a short GEMM 10% of its time.
template <typename Address>
HWY_INLINE Address opaque(Address address) {
  asm volatile("" : "+r"(address));
  return address;
}

// These propagate NaN, as ONNX does. Highway's Max does so only on x86, for its second operand.
#if HWY_ARCH_ARM
HWY_INLINE Vector at_least(Vector value, Vector low) {
  return Vector(vmaxq_f32(low.raw, value.raw));
}
HWY_INLINE Vector at_most(Vector value, Vector high) {
  return Vector(vminq_f32(high.raw, value.raw));
}
#else
HWY_INLINE Vector at_least(Vector value, Vector low) { return hn::Max(low, value); }
HWY_INLINE Vector at_most(Vector value, Vector high) { return hn::Min(high, value); }
#endif

// These round as a scalar does. 32-bit NEON has only estimates, which Highway refines.
#if HWY_ARCH_ARM_V7
HWY_INLINE Vector quotient(Vector a, Vector b) {
  for (int i = 0; i < lanes; ++i) a.raw[i] /= b.raw[i];
  return a;
}
HWY_INLINE Vector square_root(Vector x) {
  for (int i = 0; i < lanes; ++i) x.raw[i] = __builtin_sqrtf(x.raw[i]);
  return x;
}
#else
HWY_INLINE Vector quotient(Vector a, Vector b) { return a / b; }
HWY_INLINE Vector square_root(Vector x) { return hn::Sqrt(x); }
#endif

HWY_INLINE Vector clamp(Vector value, Vector low, Vector high) {
  return at_most(at_least(value, low), high);
}

/// Applies the activation's curve in place. Defined in activation.cpp.
void apply_curve(const Activation& activation, float* data, Index stride, Index pixels,
                 Index channels);

HWY_INLINE void finish(const Activation& activation, float* data, Index stride, Index pixels,
                       Index channels) {
  if (activation.curve != Activation::Curve::none) {
    apply_curve(activation, data, stride, pixels, channels);
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
