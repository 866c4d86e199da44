#include "image/pixel_kernels.h"

#include "os/cpu_info.h"
#include "os/simd.h"
#define HWY_TARGET_INCLUDE "image/pixel_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Transparency = DecodeOptions::Transparency;

/// Calls `step(d, i)` on whole vectors of pixels, and then on single ones.
template <typename Step>
HWY_INLINE void for_pixels(std::size_t count, const Step& step) {
  const hn::ScalableTag<std::uint8_t> d;
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) step(d, i);
  for (; i < count; ++i) step(hn::CappedTag<std::uint8_t, 1>(), i);
}

/// `level * weight / 255`, rounded to nearest, in 16-bit lanes.
template <typename V>
HWY_INLINE V weigh_words(V level, V weight) {
  const V product = hn::MulAdd(level, weight, hn::Set(hn::DFromV<V>(), 128));
  return hn::ShiftRight<8>(hn::Add(product, hn::ShiftRight<8>(product)));
}

template <typename D>
HWY_INLINE hn::Vec<D> weigh(D d, hn::Vec<D> level, hn::Vec<D> weight) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::Set(d, (hn::GetLane(level) * hn::GetLane(weight) + 127) / 255);
  } else {
    const hn::RepartitionToWide<D> words;
    return hn::OrderedTruncate2To(
        d, weigh_words(hn::PromoteLowerTo(words, level), hn::PromoteLowerTo(words, weight)),
        weigh_words(hn::PromoteUpperTo(words, level), hn::PromoteUpperTo(words, weight)));
  }
}

void flatten(const std::uint8_t* from, std::size_t count, Transparency transparency,
             std::uint8_t* to) {
  for_pixels(count, [&](auto d, std::size_t i) HWY_ATTR {
    hn::Vec<decltype(d)> r, g, b, alpha;
    hn::LoadInterleaved4(d, from + 4 * i, r, g, b, alpha);
    if (transparency != Transparency::drop) {
      const auto background = transparency == Transparency::white ? hn::Not(alpha) : hn::Zero(d);
      r = hn::Add(weigh(d, r, alpha), background);
      g = hn::Add(weigh(d, g, alpha), background);
      b = hn::Add(weigh(d, b, alpha), background);
    }
    hn::StoreInterleaved3(r, g, b, d, to + 3 * i);
  });
}

void split(const std::uint8_t* from, std::size_t count, std::uint8_t* first, std::uint8_t* second,
           std::uint8_t* third) {
  for_pixels(count, [&](auto d, std::size_t i) HWY_ATTR {
    hn::Vec<decltype(d)> r, g, b;
    hn::LoadInterleaved3(d, from + 3 * i, r, g, b);
    hn::StoreU(r, d, first + i);
    hn::StoreU(g, d, second + i);
    hn::StoreU(b, d, third + i);
  });
}

void reverse(const std::uint8_t* from, std::size_t count, std::uint8_t* to) {
  for_pixels(count, [&](auto d, std::size_t i) HWY_ATTR {
    hn::Vec<decltype(d)> r, g, b;
    hn::LoadInterleaved3(d, from + 3 * i, r, g, b);
    hn::StoreInterleaved3(b, g, r, d, to + 3 * i);
  });
}

/// Rounded as a scalar's is. 32-bit NEON has only an estimate.
template <typename V>
HWY_INLINE V quotient(V a, V b) {
  if constexpr (!HWY_ARCH_ARM_V7) return hn::Div(a, b);
  for (std::size_t i = 0; i < hn::MaxLanes(hn::DFromV<V>()); ++i)
    a = hn::InsertLane(a, i, hn::ExtractLane(a, i) / hn::ExtractLane(b, i));
  return a;
}

template <typename T, typename D>
HWY_INLINE void normalize_vector(D d, const std::uint8_t* from, const Normalization& by,
                                 std::size_t i, T* to) {
  const hn::Rebind<std::int32_t, D> integers;
  [[maybe_unused]] const hn::Rebind<T, D> elements;
  const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, D>(), from + i);
  const auto scaled =
      quotient(hn::ConvertTo(d, hn::PromoteTo(integers, bytes)), hn::Set(d, by.divisor));
  const auto value = quotient(hn::Sub(scaled, hn::LoadU(d, by.mean + i)), hn::LoadU(d, by.std + i));
  if constexpr (sizeof(T) == 1) {
    hn::StoreU(hn::DemoteTo(elements, hn::NearestInt(value)), elements, to + i);
  } else if constexpr (sizeof(T) == 2) {
    hn::StoreU(hn::DemoteTo(elements, value), elements, to + i);
  } else if constexpr (sizeof(T) == 4) {
    hn::StoreU(value, elements, to + i);
  } else {
    for (std::size_t lane = 0; lane < hn::Lanes(d); ++lane)
      to[i + lane] = hn::ExtractLane(value, lane);
  }
}

template <typename T>
void normalize_as(const std::uint8_t* from, std::size_t count, Normalization by, void* to) {
  const hn::ScalableTag<float, sizeof(T) == 8 ? -1 : 0> d;
  std::size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    normalize_vector(d, from, by, i, static_cast<T*>(to));
  }
  for (; i < count; ++i)
    normalize_vector(hn::CappedTag<float, 1>(), from, by, i, static_cast<T*>(to));
}

void normalize(const std::uint8_t* from, std::size_t count, const Normalization& by,
               ElementType type, void* to) {
  switch (type) {
    case ElementType::uint8: return normalize_as<std::uint8_t>(from, count, by, to);
    case ElementType::int8: return normalize_as<std::int8_t>(from, count, by, to);
    case ElementType::float16: return normalize_as<hwy::float16_t>(from, count, by, to);
    case ElementType::bfloat16: return normalize_as<hwy::bfloat16_t>(from, count, by, to);
    case ElementType::float64: return normalize_as<double>(from, count, by, to);
    default: return normalize_as<float>(from, count, by, to);
  }
}

}  // namespace

constexpr PixelKernels pixel_table = {flatten, split, reverse, normalize};

}  // namespace ferry::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry {

Isa image_isa() {
  static const Isa isa = best_isa();
  return isa;
}

const PixelKernels& pixel_kernels(Isa isa) { return FERRY_FOR_ISA(isa, pixel_table); }

}  // namespace ferry
#endif
