// Quantizing and dequantizing vectors. Each step is one IEEE operation, never an FMA, so every
// instruction set rounds alike. "Steps" are real / scale, before the zero point is added.
#if defined(FERRY_CPU_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_BYTES_INL_H
#undef FERRY_CPU_BYTES_INL_H
#else
#define FERRY_CPU_BYTES_INL_H
#endif

#include <array>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

using Integers = hn::RebindToSigned<Floats>;
using NarrowBytes = hn::Rebind<std::uint8_t, Floats>;  ///< One for each float of a vector.

HWY_INLINE hn::Vec<Integers> load_widened(const std::uint8_t* from) {
  return hn::PromoteTo(Integers(), hn::LoadU(NarrowBytes(), from));
}

class Dequantizer {
 public:
  explicit HWY_INLINE Dequantizer(const Quantization& quantization)
      : scale_(splat(quantization.scale)), zero_(hn::Set(Integers(), quantization.zero)) {}

  HWY_INLINE Vector operator()(hn::Vec<Integers> bytes) const {
    return hn::ConvertTo(Floats(), bytes - zero_) * scale_;
  }

 private:
  Vector scale_;
  hn::Vec<Integers> zero_;
};

/// The magic-number trick: adding this rounds to an integer, and leaves it in the low bits.
inline constexpr float rounder = 0x1.8p23F;

/// A clamp's bound in steps, limited to the uint8 range.
HWY_INLINE float bound(float real, const Quantization& quantization) {
  return std::clamp<float>(real / quantization.scale, -quantization.zero, 255 - quantization.zero);
}

/// Rounds half to even, and saturates. An activation's clamp folds into the saturation.
class Quantizer {
 public:
  explicit HWY_INLINE Quantizer(const Quantization& quantization, const Activation& clamp = {})
      : inverse_(splat(1 / quantization.scale)),
        low_(splat(bound(clamp.low, quantization))),
        high_(splat(bound(clamp.high, quantization))),
        zero_(hn::Set(Integers(), quantization.zero)) {}

  /// Rounds and saturates, but stays in float.
  HWY_INLINE Vector round_steps(Vector steps) const { return shifted(steps) - splat(rounder); }

  HWY_INLINE Vector steps_of(Vector real) const { return real * inverse_; }

  HWY_INLINE void write(Vector real, std::uint8_t* to) const { write_steps(steps_of(real), to); }

  HWY_INLINE void write_steps(Vector steps, std::uint8_t* to) const {
    const auto bits = hn::BitCast(Integers(), shifted(steps)) + zero_;
    const auto bytes =
        hn::TruncateTo(NarrowBytes(), hn::BitCast(hn::RebindToUnsigned<Floats>(), bits));
    hn::StoreU(bytes, NarrowBytes(), to);
  }

 private:
  /// A NaN becomes the lowest value: Highway's Max gives its second operand for one,
  /// except on 32-bit ARM.
  HWY_INLINE Vector shifted(Vector steps) const {
    if constexpr (HWY_ARCH_ARM_V7) steps = hn::IfThenElse(hn::IsNaN(steps), low_, steps);
    return hn::Min(hn::Max(steps, low_), high_) + splat(rounder);
  }

  Vector inverse_;
  Vector low_;
  Vector high_;
  hn::Vec<Integers> zero_;
};

/// Quantizer::write_steps() for four vectors at once, in fewer instructions. The result interleaves
/// their 128-bit blocks.
template <typename Tag>
class Packer {
  using Bytes = hn::Repartition<std::uint8_t, Tag>;
  using Words = hn::Repartition<std::int16_t, Tag>;
  using Steps = hn::Vec<Tag>;

 public:
  HWY_INLINE Packer(const Quantization& quantization, const Activation& clamp)
      : high_(hn::Set(Tag(), bound(clamp.high, quantization))),
        zero_(hn::Set(Words(), quantization.zero)),
        low_(hn::Set(Bytes(), static_cast<int>(bound(clamp.low, quantization) + rounder - rounder) +
                                  quantization.zero)) {}

  HWY_INLINE hn::Vec<Bytes> operator()(Steps a, Steps b, Steps c, Steps d) const {
    return hn::Max(hn::ReorderDemote2To(Bytes(), words(a, b), words(c, d)), low_);
  }

 private:
  HWY_INLINE hn::Vec<Words> words(Steps a, Steps b) const {
    return hn::SaturatedAdd(hn::ReorderDemote2To(Words(), nearest(a), nearest(b)), zero_);
  }

  HWY_INLINE auto nearest(Steps steps) const {
#if HWY_ARCH_X86  // Too low a value converts to INT_MIN, so Highway's range check is not needed.
    return hn::NearestIntInRange(hn::RebindToSigned<Tag>(), hn::Min(high_, steps));
#else
    return hn::NearestInt(hn::Min(high_, steps));
#endif
  }

  Steps high_;
  hn::Vec<Words> zero_;
  hn::Vec<Bytes> low_;
};

/// Undoes Packer's interleaving, and stores the first `Vectors` of its four vectors.
template <int Vectors>
HWY_INLINE void store_packed(hn::Vec<hn::ScalableTag<std::uint8_t>> packed, std::uint8_t* to) {
  const hn::ScalableTag<std::uint8_t> bytes;
  if constexpr (lanes > 4) {
    HWY_ALIGN static constexpr auto order = [] {
      std::array<std::int32_t, lanes> sources{};
      for (int i = 0; i < lanes; ++i) sources[i] = i % (lanes / 4) * 4 + i / (lanes / 4);
      return sources;
    }();
    packed =
        hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(Integers(), packed),
                                                hn::SetTableIndices(Integers(), order.data())));
  }
  if constexpr (Vectors == 3) {
    hn::StoreN(packed, bytes, to, 3 * lanes);
  } else {
    const hn::FixedTag<std::uint8_t, Vectors * lanes> part;
    hn::StoreU(hn::ResizeBitCast(part, packed), part, to);
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
