#include "cpu/kernels/normalize.h"

#include <cmath>
#include <numbers>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/normalize.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

/// The sum of the first `count` lanes of term(0), term(lanes) and so on.
HWY_INLINE float sum_of(Index count, const auto& term) {
  Vector even = splat(0);
  Vector odd = splat(0);
  Index c = 0;
  for (; c + 2 * lanes <= count; c += 2 * lanes) {
    even += term(c);
    odd += term(c + lanes);
  }
  for (; c < count; c += lanes)
    even += hn::IfThenElseZero(hn::FirstN(Floats(), count - c), term(c));
  return hn::ReduceSum(Floats(), even + odd);
}

/// Scales the scores, adds `mask(key)`, and gives the largest.
HWY_INLINE float scale_and_mask(const Scores scores, const auto& mask) {
  const Vector scale = splat(scores.scale);
  const Vector lowest = splat(-INFINITY);
  Vector largest = lowest;
  Index key = 0;
  const auto next = [&]() HWY_ATTR {
    const Vector score = hn::MulAdd(load(scores.data + key), scale, mask(key));
    store(score, scores.data + key);
    return score;
  };
  for (; key + lanes < scores.keys; key += lanes) largest = hn::Max(largest, next());
  const Vector last = hn::IfThenElse(hn::FirstN(Floats(), scores.keys - key), next(), lowest);
  return hn::ReduceMax(Floats(), hn::Max(largest, last));
}

}  // namespace

void normalize(const View input, const float* scale, const float* shift, float epsilon,
               const View output, Range pixels) {
  // Several pixels are interleaved to hide the latency of the reductions.
  constexpr Index abreast = 4;
  const Index channels = input.dims.c;
  const float share = 1.0F / channels;
  for (Index first = pixels.begin; first < pixels.end; first += abreast) {
    const Index count = std::min(abreast, pixels.end - first);
    float means[abreast];
    float factors[abreast];
    for (Index i = 0; i < count; ++i) {
      const float* from = input.pixel(first + i);
      means[i] = share * sum_of(channels, [=](Index c) HWY_ATTR { return load(from + c); });
    }
    for (Index i = 0; i < count; ++i) {
      const float* from = input.pixel(first + i);
      const Vector mean = splat(means[i]);
      const float squares = sum_of(channels, [=](Index c) HWY_ATTR {
        return (load(from + c) - mean) * (load(from + c) - mean);
      });
      factors[i] = 1 / std::sqrt(share * squares + epsilon);
    }
    for (Index i = 0; i < count; ++i) {
      const float* from = input.pixel(first + i);
      float* to = output.pixel(first + i);
      const Vector mean = splat(means[i]);
      const Vector factor = splat(factors[i]);
      for (Index c = 0; c < channels; c += lanes) {
        store(hn::MulAdd((load(from + c) - mean) * factor, load(scale + c), load(shift + c)),
              to + c);
      }
    }
  }
}

float exponentiate(const Scores scores) {
  const Vector repeated = splat(scores.mask != nullptr ? *scores.mask : 0);
  const Vector largest = splat(
      scores.mask == nullptr || scores.mask_repeats
          ? scale_and_mask(scores, [=](Index) HWY_ATTR { return repeated; })
          : scale_and_mask(scores, [=](Index key) HWY_ATTR { return load(scores.mask + key); }));
  return sum_of(scores.keys, [=](Index key) HWY_ATTR {
    const Vector exponent =
        (load(scores.data + key) - largest) * splat(std::numbers::log2e_v<float>);
    const Vector numerator = fast_exp2(exponent);
    store(numerator, scores.data + key);
    return numerator;
  });
}

void scale_exactly(const float* from, float factor, Index count, float* to) {
  for (Index i = 0; i < count; i += lanes) {
    hn::StoreN(load(from + i) * splat(factor), Floats(), to + i, count - i);
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void normalize(Isa isa, const View& input, const float* scale, const float* shift, float epsilon,
               const View& output, Range pixels) {
  FERRY_FOR_ISA(isa, normalize)(input, scale, shift, epsilon, output, pixels);
}

float exponentiate(Isa isa, const Scores& scores) {
  return FERRY_FOR_ISA(isa, exponentiate)(scores);
}

void scale_exactly(Isa isa, const float* from, float factor, Index count, float* to) {
  FERRY_FOR_ISA(isa, scale_exactly)(from, factor, count, to);
}

}  // namespace ferry::cpu
#endif
