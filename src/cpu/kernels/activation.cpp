#include "cpu/kernels/activation.h"

#include <numbers>

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/activation.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

using Curve = Activation::Curve;

/// 1 + e^-x, as 1 + 2^whole 2^fraction. Highway's Exp takes longer, for an accuracy far out in the
/// tails that the added 1 would discard.
HWY_INLINE Vector logistic_divisor(Vector x) {
  // At 128 the power is infinite, as it should be.
  const Vector exponent = clamp(x * splat(-std::numbers::log2e_v<float>), splat(-126), splat(128));
  // Adding this rounds to a whole number, and leaves that plus float's bias in the lowest bits.
  const Vector rounder = splat(0x1.8p23F + 127);
  const Vector rounded = exponent + rounder;
  const Vector fraction = exponent - (rounded - rounder);
  const Vector power = hn::BitCast(
      Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded)));

  // A minimax fit of 2^f on [-1/2, 1/2], within 1e-7.
  Vector series = splat(0.00132647272F);
  FERRY_UNROLL
  for (const float coefficient :
       {0.00967151281F, 0.0555073374F, 0.240222421F, 0.693146978F, 1.0F}) {
    series = hn::MulAdd(series, fraction, splat(coefficient));
  }
  return hn::MulAdd(series, power, splat(1));
}

template <Curve Kind>
HWY_INLINE Vector curve(Vector x, Vector alpha, Vector beta) {
  if constexpr (Kind == Curve::leaky) return hn::IfNegativeThenElse(x, x * alpha, x);
  if constexpr (Kind == Curve::sigmoid) return splat(1) / logistic_divisor(x);
  if constexpr (Kind == Curve::silu) return x / logistic_divisor(x);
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
  for (Index pixel = 0; pixel < pixels; ++pixel, data += stride) {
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
