// 2^x, within 1e-7. Highway's Exp is slower, for accuracy in the far tails that no caller needs.
#if defined(FERRY_CPU_EXP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_EXP_INL_H
#undef FERRY_CPU_EXP_INL_H
#else
#define FERRY_CPU_EXP_INL_H
#endif

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

/// The highest power comes first.
template <typename V, std::size_t Count>
HWY_INLINE V polynomial(V x, const float (&coefficients)[Count]) {
  const hn::DFromV<V> tag;
  V sum = hn::Set(tag, coefficients[0]);
  FERRY_UNROLL
  for (std::size_t i = 1; i < Count; ++i) sum = hn::MulAdd(sum, x, hn::Set(tag, coefficients[i]));
  return sum;
}

/// Gives 0 or next to it for a very negative x, and infinity for a large one.
template <typename V>
HWY_INLINE V fast_exp2(V x) {
#if HWY_TARGET == HWY_AVX3
  // A minimax fit on [0, 1].
  constexpr float fit[] = {0.00186714665F, 0.00901699517F, 0.0557999383F,
                           0.240164443F,   0.693151312F,   1.0F};
  if constexpr (sizeof(V) == 64) {
    const V fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF)};
    return V{_mm512_maskz_scalef_ps(0xffff, polynomial(fraction, fit).raw, x.raw)};
  } else {
    const V fraction{_mm256_reduce_ps(x.raw, _MM_FROUND_TO_NEG_INF)};
    return V{_mm256_scalef_ps(polynomial(fraction, fit).raw, x.raw)};
  }
#else
  // A minimax fit on [-1/2, 1/2].
  constexpr float fit[] = {0.00132647272F, 0.00967151281F, 0.0555073374F,
                           0.240222421F,   0.693146978F,   1.0F};
  const Vector exponent = clamp(x, splat(-127), splat(128));
  // Adding this rounds to an integer, and leaves it plus the exponent bias in the low bits.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector rounded = exponent + rounder;
  const auto bits = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded));
  return hn::BitCast(Floats(), bits) * polynomial(exponent - (rounded - rounder), fit);
#endif
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
