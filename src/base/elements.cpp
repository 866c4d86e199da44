#include "base/elements.h"

#include <cmath>
#include <cstdint>
#include <limits>

#include "base/packing.h"
#include "base/tensor.h"

namespace ferry {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A floating-point format of 16 bits or fewer, with a sign.
struct SmallFloat {
  enum class Special { ieee, nan_is_all_ones, nan_is_negative_zero, none };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Special special;

  double operator()(unsigned bits) const {
    const unsigned sign_bit = 1U << (exponent_bits + mantissa_bits);
    const unsigned magnitude = bits & (sign_bit - 1);
    const int exponent = static_cast<int>(magnitude >> mantissa_bits);
    const unsigned mantissa = magnitude & ((1U << mantissa_bits) - 1);
    const double sign = bits & sign_bit ? -1 : 1;
    if (special == Special::nan_is_all_ones && magnitude == sign_bit - 1) return not_a_number;
    if (special == Special::nan_is_negative_zero && bits == sign_bit) return not_a_number;
    if (special == Special::ieee && exponent == (1 << exponent_bits) - 1) {
      return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : not_a_number;
    }
    if (exponent == 0) return sign * std::ldexp(mantissa, 1 - bias - mantissa_bits);
    return sign * std::ldexp(mantissa | 1U << mantissa_bits, exponent - bias - mantissa_bits);
  }
};

template <typename Stored>
std::vector<double> widen(const Tensor& tensor) {
  const auto* elements = static_cast<const Stored*>(tensor.data());
  const std::size_t count = tensor.byte_size() / sizeof(Stored);
  return std::vector<double>(elements, elements + count);
}

template <typename Decode>
std::vector<double> decode(const Tensor& tensor, Decode value_of) {
  std::vector<double> values = bits_per_element(tensor.type()) == 16
                                   ? widen<std::uint16_t>(tensor)
                                   : widen<std::uint8_t>(unpack_bytes(tensor));
  for (double& value : values) value = value_of(static_cast<int>(value));
  return values;
}

}  // namespace

std::vector<double> to_doubles(const Tensor& tensor) {
  using enum ElementType;
  using enum SmallFloat::Special;
  switch (tensor.type()) {
    case float32:
    case complex64: return widen<float>(tensor);
    case float64:
    case complex128: return widen<double>(tensor);
    case boolean:
    case uint8: return widen<std::uint8_t>(tensor);
    case uint16: return widen<std::uint16_t>(tensor);
    case uint32: return widen<std::uint32_t>(tensor);
    case uint64: return widen<std::uint64_t>(tensor);
    case int8: return widen<std::int8_t>(tensor);
    case int16: return widen<std::int16_t>(tensor);
    case int32: return widen<std::int32_t>(tensor);
    case int64: return widen<std::int64_t>(tensor);
    case uint2:
    case uint4: return widen<std::uint8_t>(unpack_bytes(tensor));
    case int2: return decode(tensor, [](int bits) { return (bits ^ 2) - 2; });
    case int4: return decode(tensor, [](int bits) { return (bits ^ 8) - 8; });
    case float16: return decode(tensor, SmallFloat{5, 10, 15, ieee});
    case bfloat16: return decode(tensor, SmallFloat{8, 7, 127, ieee});
    case float8_e4m3fn: return decode(tensor, SmallFloat{4, 3, 7, nan_is_all_ones});
    case float8_e4m3fnuz: return decode(tensor, SmallFloat{4, 3, 8, nan_is_negative_zero});
    case float8_e5m2: return decode(tensor, SmallFloat{5, 2, 15, ieee});
    case float8_e5m2fnuz: return decode(tensor, SmallFloat{5, 2, 16, nan_is_negative_zero});
    case float4_e2m1: return decode(tensor, SmallFloat{2, 1, 1, none});
    case float8_e8m0:
      return decode(
          tensor, [](int bits) { return bits == 255 ? not_a_number : std::ldexp(1, bits - 127); });
  }
  return {};
}

}  // namespace ferry
