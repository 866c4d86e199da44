// What ferry's own code needs to know about tensors, beyond the public header.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "ferry/tensor.h"

namespace ferry {

/// The element type with this ONNX number or NumPy name, if it is numeric.
std::optional<ElementType> element_type_from_onnx(int number);
std::optional<ElementType> element_type_named(std::string_view name);

int bits_per_element(ElementType type);

/// The bytes that a tensor takes. Throws if a size is negative or the product overflows.
std::size_t byte_size_of(ElementType type, const Shape& shape);

std::string describe(const Shape& shape);    ///< "[1,3,224,224]"
std::string describe(const Tensor& tensor);  ///< "float32 [1,3,224,224]"

}  // namespace ferry
