// Tensors as rows along their first axis, which is how batches are made and taken apart.
#pragma once

#include <cstddef>
#include <span>

#include "ferry/tensor.h"

namespace ferry::serve {

/// The number of rows that every one of the tensors has, or 0 if they differ or one has no axis.
std::size_t count_rows(const Tensors& tensors);

/// Whether they differ only in their number of rows. Both must have some.
bool can_join(const Tensors& a, const Tensors& b);

Tensors join_rows(std::span<const Tensors> parts);

/// The result shares the tensors' memory.
Tensors slice_rows(const Tensors& tensors, std::size_t first, std::size_t count);

}  // namespace ferry::serve
