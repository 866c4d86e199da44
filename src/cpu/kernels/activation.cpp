#include "cpu/kernels/activation.h"

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/activation.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

using Curve = Activation::Curve;

/// 1 + e^-x. The bound keeps Exp within its domain; the result there is already infinite.
HWY_INLINE Vector logistic_divisor(Vector x) {
  return splat(1) + hn::Exp(Floats(), hn::Min(splat(100), hn::Neg(x)));
}

template <Curve Kind>
HWY_INLINE Vector curve(Vector x, Vector alpha, Vector beta) {
  if constexpr (Kind == Curve::leaky) return hn::IfNegativeThenElse(x, x * alpha, x);
  if constexpr (Kind == Curve::sigmoid) return splat(1) / logistic_divisor(x);
  if constexpr (Kind == Curve::silu) return x / logistic_divisor(x);
  if constexpr (Kind == Curve::tanh) return hn::Tanh(Floats(), clamp(x, splat(-20), splat(20)));
  const Vector gate = clamp(hn::MulAdd(x, alpha, beta), splat(0), splat(1));
  return Kind == Curve::hard_swish ? x * gate : gate;
}

template <Curve Kind>
void apply(const Activation& activation, float* data, Index stride, Index pixels, Index channels) {
  const Vector alpha = splat(activation.alpha);
  const Vector beta = splat(activation.beta);
  for (Index pixel = 0; pixel < pixels; ++pixel, data += stride) {
    for (Index c = 0; c < channels; c += lanes) {
      const Vector x = load(data + c);
      const Vector y = curve<Kind>(x, alpha, beta);
      // Highway's Exp and Tanh are not defined for a NaN.
      constexpr bool may_lose_nan = Kind == Curve::sigmoid || Kind == Curve::tanh;
      store(may_lose_nan ? hn::IfThenElse(hn::IsNaN(x), x, y) : y, data + c);
    }
  }
}

}  // namespace

void apply_curve(const Activation& activation, float* data, Index stride, Index pixels,
                 Index channels) {
  using enum Activation::Curve;
  switch (activation.curve) {
    case none: return;
    case leaky: return apply<leaky>(activation, data, stride, pixels, channels);
    case sigmoid: return apply<sigmoid>(activation, data, stride, pixels, channels);
    case silu: return apply<silu>(activation, data, stride, pixels, channels);
    case hard_sigmoid: return apply<hard_sigmoid>(activation, data, stride, pixels, channels);
    case hard_swish: return apply<hard_swish>(activation, data, stride, pixels, channels);
    case tanh: return apply<tanh>(activation, data, stride, pixels, channels);
  }
}

void activate(const View& input, const View& output, const Activation& activation, Range pixels) {
  const Vector low = splat(activation.low);
  const Vector high = splat(activation.high);
  const Index channels = output.dims.c;
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const float* from = input.pixel(pixel);
    float* to = output.pixel(pixel);
    for (Index c = 0; c < channels; c += lanes) store(clamp(load(from + c), low, high), to + c);
    finish(activation, to, 0, 1, channels);
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void activate(Isa isa, const View& input, const View& output, const Activation& activation,
              Range pixels) {
  FERRY_FOR_ISA(isa, activate)(input, output, activation, pixels);
}

}  // namespace ferry::cpu
#endif
