// Small conveniences for the constants that rules read and make.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ferry/tensor.h"

namespace ferry::ir {

bool is_integer(ElementType type);  ///< 8 to 64 bits, signed or not.
bool is_float(ElementType type);    ///< float16, bfloat16, float32 or float64.

/// The elements of an integer or boolean tensor, if they all fit.
std::optional<std::vector<std::int64_t>> to_integers(const Tensor& tensor);
/// An integer or boolean tensor of these numbers, if they all fit the type.
std::optional<Tensor> from_integers(ElementType type, Shape shape,
                                    const std::vector<std::int64_t>& numbers);

/// The same elements, shared, under another shape of the same size.
Tensor reshaped(const Tensor& tensor, Shape shape);

/// Whether it has elements, and each equals `number`.
bool is_all(const Tensor& tensor, double number);

/// The axis counted from the front. Empty if it is out of range, or negative with no known rank.
inline std::optional<std::int64_t> from_front(std::int64_t axis, std::optional<std::int64_t> rank) {
  if (axis < 0 && rank) axis += *rank;
  return axis < 0 || (rank && axis >= *rank) ? std::nullopt : std::optional(axis);
}

/// Whether type, shape and every bit agree.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace ferry::ir
