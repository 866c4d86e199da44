// Arithmetic on the constants that rules read and make.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "ferry/tensor.h"

namespace ferry::passes {

using Numbers = std::vector<double>;

/// The nearest floating-point tensor. Empty if a number is not finite in that type.
std::optional<Tensor> from_numbers(ElementType type, Shape shape, const Numbers& numbers);

/// The same for `tensor` with its elements multiplied in runs of `run_length`: each run by the
/// next of `factors`, which repeat cyclically.
std::optional<Tensor> scaled(const Tensor& tensor, std::size_t run_length, const Numbers& factors);

}  // namespace ferry::passes
