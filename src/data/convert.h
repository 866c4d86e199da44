#pragma once

#include <span>

#include "ferry/tensor.h"

namespace ferry::verification {

/// Whether it is a float of 16 bits or more, an integer of 8 or more, or bool.
bool is_plain(ElementType type);

/// A tensor of a plain type, from numbers that are within its range. Floats are rounded to nearest.
Tensor from_doubles(ElementType type, Shape shape, std::span<const double> numbers);

/// A deep copy. A session's output would keep its whole arena alive.
Tensor copy_of(const Tensor& tensor);

/// The tensor as that type, if both are floats, or if it has whole numbers that the type can hold.
/// Any other comes back as it is.
Tensor converted(const Tensor& tensor, ElementType type);

}  // namespace ferry::verification
