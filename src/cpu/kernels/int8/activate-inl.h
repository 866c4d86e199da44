// The activations that an int8 layer applies in registers.
#if defined(FERRY_CPU_ACTIVATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_ACTIVATE_INL_H
#undef FERRY_CPU_ACTIVATE_INL_H
#else
#define FERRY_CPU_ACTIVATE_INL_H
#endif

#include <numbers>

#include "cpu/kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

/// With no curve, it clamps.
template <Activation::Curve Kind, typename V>
HWY_INLINE V activated(V x, const Activation& activation) {
  const auto set = [](float value) HWY_ATTR { return hn::Set(hn::DFromV<V>(), value); };
  if constexpr (Kind == Activation::Curve::hard_swish) {
    const V gate = hn::MulAdd(x, set(activation.alpha), set(activation.beta));
    return x * hn::Min(hn::Max(gate, set(0)), set(1));
  } else if constexpr (Kind == Activation::Curve::silu) {
    const V divisor = set(1) + fast_exp2(x * set(-std::numbers::log2e_v<float>));
    // AVX-512 divides slowly, and its estimate has 14 bits, which is ample beside int8's noise.
    if constexpr (sizeof(V) == 64) return x * hn::ApproximateReciprocal(divisor);
    return x / divisor;
  } else {
    return hn::Min(set(activation.high), hn::Max(set(activation.low), x));
  }
}

/// Calls `work` with a function that applies the activation, or its clamp if
/// is_applied_in_registers() is false.
HWY_INLINE void with_activation(const Activation activation, const auto& work) {
  using enum Activation::Curve;
  if (activation.curve == hard_swish)
    return work([&](auto x) HWY_ATTR { return activated<hard_swish>(x, activation); });
  if (activation.curve == silu)
    return work([&](auto x) HWY_ATTR { return activated<silu>(x, activation); });
  work([&](auto x) HWY_ATTR { return activated<none>(x, activation); });
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
