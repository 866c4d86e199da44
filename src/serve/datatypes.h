// The Open Inference Protocol's names for element types. BF16 is Triton's addition.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "ferry/tensor.h"

namespace ferry::serve {

struct Datatype {
  std::string_view name;
  ElementType type;
};

constexpr auto datatypes = std::to_array<Datatype>({
    {"BOOL", ElementType::boolean},
    {"UINT8", ElementType::uint8},
    {"UINT16", ElementType::uint16},
    {"UINT32", ElementType::uint32},
    {"UINT64", ElementType::uint64},
    {"INT8", ElementType::int8},
    {"INT16", ElementType::int16},
    {"INT32", ElementType::int32},
    {"INT64", ElementType::int64},
    {"FP16", ElementType::float16},
    {"BF16", ElementType::bfloat16},
    {"FP32", ElementType::float32},
    {"FP64", ElementType::float64},
});

/// Empty for a type that the protocol lacks.
inline std::string_view datatype_of(ElementType type) {
  const auto* found = std::ranges::find(datatypes, type, &Datatype::type);
  return found == datatypes.end() ? std::string_view() : found->name;
}

inline std::optional<ElementType> type_of_datatype(std::string_view name) {
  const auto* found = std::ranges::find(datatypes, name, &Datatype::name);
  return found == datatypes.end() ? std::nullopt : std::optional(found->type);
}

/// Calls `action` with a zero of the C++ type that holds such an element. False if none does.
bool with_native_type(ElementType type, const auto& action) {
  const auto try_each = [&](auto... zeros) {
    return ((type == element_type_of<decltype(zeros)>() && (action(zeros), true)) || ...);
  };
  return try_each(float{}, double{}, bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{},
                  std::int64_t{}, std::uint8_t{}, std::uint16_t{}, std::uint32_t{},
                  std::uint64_t{});
}

}  // namespace ferry::serve
