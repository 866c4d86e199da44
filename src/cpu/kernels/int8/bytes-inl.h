// Between bytes and real numbers. Each step is one IEEE operation, and no multiplication is fused
// with an addition, so every instruction set rounds alike.
#if defined(FERRY_CPU_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_BYTES_INL_H
#undef FERRY_CPU_BYTES_INL_H
#else
#define FERRY_CPU_BYTES_INL_H
#endif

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

/// Rounds half to even, and saturates. An activation's clamp costs nothing more.
class Quantizer {
 public:
  explicit HWY_INLINE Quantizer(const Quantization& quantization, const Activation& clamp = {})
      : inverse_(splat(1 / quantization.scale)),
        low_(splat(bound(clamp.low, quantization))),
        high_(splat(bound(clamp.high, quantization))),
        zero_(hn::Set(Integers(), quantization.zero)) {}

  /// The nearest number of steps from zero that a byte can hold.
  HWY_INLINE Vector round(Vector real) const { return shifted(real * inverse_) - splat(rounder); }

  HWY_INLINE void write(Vector real, std::uint8_t* to) const { write_steps(real * inverse_, to); }

  HWY_INLINE void write_steps(Vector steps, std::uint8_t* to) const {
    const auto bits = hn::BitCast(Integers(), shifted(steps)) + zero_;
    const auto bytes =
        hn::TruncateTo(NarrowBytes(), hn::BitCast(hn::RebindToUnsigned<Floats>(), bits));
    hn::StoreU(bytes, NarrowBytes(), to);
  }

 private:
  /// Adding this rounds to a whole number, and leaves that in the lowest bits.
  static constexpr float rounder = 0x1.8p23F;

  static float bound(float real, const Quantization& quantization) {
    return std::clamp<float>(real / quantization.scale, -quantization.zero,
                             255 - quantization.zero);
  }

  /// A NaN becomes the lowest value: Highway's Max gives its second operand for one.
  HWY_INLINE Vector shifted(Vector steps) const {
    return hn::Min(hn::Max(steps, low_), high_) + splat(rounder);
  }

  Vector inverse_;
  Vector low_;
  Vector high_;
  hn::Vec<Integers> zero_;
};

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
