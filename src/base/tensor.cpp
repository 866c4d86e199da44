#include "base/tensor.h"

#include <algorithm>

namespace ferry {

using detail::all_types;
using detail::TypeFacts;

int bits_per_element(ElementType type) { return detail::facts_of(type).bits; }

std::optional<ElementType> element_type_from_onnx(int number) {
  const auto* found = std::ranges::find(all_types, ElementType{number}, &TypeFacts::type);
  return found == all_types.end() ? std::nullopt : std::optional(found->type);
}

std::optional<ElementType> element_type_named(std::string_view name) {
  const auto* found = std::ranges::find(all_types, name, &TypeFacts::name);
  return found == all_types.end() ? std::nullopt : std::optional(found->type);
}

std::size_t byte_size_of(ElementType type, const Shape& shape) {
  const int bits = bits_per_element(type);
  return detail::bytes_for(detail::element_count(shape, bits), bits);
}

std::string describe(const Shape& shape) { return detail::text_of(shape); }

std::string describe(const Tensor& tensor) {
  return std::string(to_string(tensor.type())) + " " + describe(tensor.shape());
}

}  // namespace ferry
