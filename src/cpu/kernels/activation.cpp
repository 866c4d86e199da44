#include "cpu/kernels/activation.h"

#include <numbers>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/activation.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/exp-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

using Curve = Activation::Curve;

constexpr float minus_log2e = -std::numbers::log2e_v<float>;

/// 1 + 2^x
HWY_INLINE Vector logistic_divisor(Vector x) { return splat(1) + fast_exp2(x); }

/// max(x, 0) - |x| P(normal > |x|): equally accurate for both signs, with no division.
HWY_INLINE Vector exact_gelu(Vector x) {
  // A minimax fit to log2 of that probability on [0, 8]. The result is within 2e-7.
  constexpr float fit[] = {2.70247704e-05F, -0.000715574395F, 0.00790254803F, -0.0531334302F,
                           -0.458980891F,   -1.15113302F,     -1.0F};
  const Vector distance = at_most(hn::Abs(x), splat(8));
  return hn::NegMulAdd(distance, fast_exp2(polynomial(distance, fit)), at_least(x, splat(0)));
}

template <Curve Kind>
HWY_INLINE Vector curve(Vector x, Vector alpha, Vector beta) {
  if constexpr (Kind == Curve::leaky) return hn::IfNegativeThenElse(x, x * alpha, x);
  if constexpr (Kind == Curve::sigmoid) return splat(1) / logistic_divisor(x * splat(minus_log2e));
  if constexpr (Kind == Curve::silu) return x / logistic_divisor(x * splat(minus_log2e));
  if constexpr (Kind == Curve::gelu) return exact_gelu(x);
  if constexpr (Kind == Curve::gelu_tanh) {
    constexpr float odd_terms[] = {static_cast<float>(gelu_cubic) * minus_log2e,
                                   static_cast<float>(gelu_linear) * minus_log2e};
    return x / logistic_divisor(x * polynomial(x * x, odd_terms));
  }
  if constexpr (Kind == Curve::tanh) {
    // Highway's Tanh is not defined for a NaN or an infinity.
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(Floats(), clamp(x, splat(-20), splat(20))));
  }
  const Vector gate = clamp(hn::MulAdd(x, alpha, beta), splat(0), splat(1));
  return Kind == Curve::hard_swish ? x * gate : gate;
}

template <Curve Kind>
void apply(const Activation& activation, float* data, Index stride, Index pixels, Index channels) {
  const Vector alpha = splat(activation.alpha);
  const Vector beta = splat(activation.beta);
  // A curve is one long chain of dependent steps, so several run side by side.
  constexpr int abreast = 3;
  for (; pixels >= abreast; pixels -= abreast, data += abreast * stride) {
    for (Index c = 0; c < channels; c += lanes) {
      Vector values[abreast];
      FERRY_UNROLL
      for (int i = 0; i < abreast; ++i)
        values[i] = curve<Kind>(load(data + i * stride + c), alpha, beta);
      FERRY_UNROLL
      for (int i = 0; i < abreast; ++i) store(values[i], data + i * stride + c);
    }
  }
  for (; pixels > 0; --pixels, data += stride) {
    for (Index c = 0; c < channels; c += lanes) {
      store(curve<Kind>(load(data + c), alpha, beta), data + c);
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
    case gelu: return apply<gelu>(activation, data, stride, pixels, channels);
    case gelu_tanh: return apply<gelu_tanh>(activation, data, stride, pixels, channels);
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
