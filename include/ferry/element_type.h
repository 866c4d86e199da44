#pragma once

#include <array>
#include <string>
#include <string_view>
#include <type_traits>

#include "ferry/error.h"

namespace ferry {

/// The numeric element types, numbered as in ONNX.
enum class ElementType {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
  float8_e4m3fn = 17,
  float8_e4m3fnuz = 18,
  float8_e5m2 = 19,
  float8_e5m2fnuz = 20,
  uint4 = 21,  ///< Types narrower than a byte are packed, the first element in the low bits.
  int4 = 22,
  float4_e2m1 = 23,
  float8_e8m0 = 24,
  uint2 = 25,
  int2 = 26,
};

namespace detail {

struct TypeFacts {
  ElementType type;
  std::string_view name;
  int bits;
};

inline constexpr std::array<TypeFacts, 25> all_types = {{
    {ElementType::float32, "float32", 32},
    {ElementType::uint8, "uint8", 8},
    {ElementType::int8, "int8", 8},
    {ElementType::uint16, "uint16", 16},
    {ElementType::int16, "int16", 16},
    {ElementType::int32, "int32", 32},
    {ElementType::int64, "int64", 64},
    {ElementType::boolean, "bool", 8},
    {ElementType::float16, "float16", 16},
    {ElementType::float64, "float64", 64},
    {ElementType::uint32, "uint32", 32},
    {ElementType::uint64, "uint64", 64},
    {ElementType::complex64, "complex64", 64},
    {ElementType::complex128, "complex128", 128},
    {ElementType::bfloat16, "bfloat16", 16},
    {ElementType::float8_e4m3fn, "float8_e4m3fn", 8},
    {ElementType::float8_e4m3fnuz, "float8_e4m3fnuz", 8},
    {ElementType::float8_e5m2, "float8_e5m2", 8},
    {ElementType::float8_e5m2fnuz, "float8_e5m2fnuz", 8},
    {ElementType::uint4, "uint4", 4},
    {ElementType::int4, "int4", 4},
    {ElementType::float4_e2m1, "float4_e2m1fn", 4},
    {ElementType::float8_e8m0, "float8_e8m0fnu", 8},
    {ElementType::uint2, "uint2", 2},
    {ElementType::int2, "int2", 2},
}};

inline const TypeFacts& facts_of(ElementType type) {
  for (const TypeFacts& facts : all_types) {
    if (facts.type == type) return facts;
  }
  throw Error(std::to_string(static_cast<int>(type)) + " is not a numeric element type");
}

}  // namespace detail

/// The type's name as NumPy spells it: "float32", "bool".
inline std::string_view to_string(ElementType type) { return detail::facts_of(type).name; }

/// The element type that a C++ type stands for.
template <typename T>
constexpr ElementType element_type_of() {
  using Type = ElementType;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return Type::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::float32 : Type::float64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? Type::int8 : Type::uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? Type::int16 : Type::uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? Type::int32 : Type::uint32;
  return std::is_signed_v<T> ? Type::int64 : Type::uint64;
}

}  // namespace ferry
