// Tensors as rows along their first axis, which is how batches are made and taken apart.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "ferry/tensor.h"

namespace ferry {

/// The number of rows that every one of the tensors has, or 0 if they differ or one has no axis.
std::size_t count_rows(const Tensors& tensors);

/// Whether they differ only in their number of rows. Both must have some.
bool can_join(const Tensors& a, const Tensors& b);

Tensors join_rows(std::span<const Tensors> parts);

/// The result shares the tensors' memory.
Tensors slice_rows(const Tensors& tensors, std::size_t first, std::size_t count);

/// Runs `most_rows` rows at a time, or all of them if that is 0, and joins the outputs. Nothing, if
/// those do not have a row for each row of input.
std::optional<Tensors> run_in_pieces(const Tensors& inputs, std::size_t most_rows,
                                     const std::function<Tensors(const Tensors&)>& run);

}  // namespace ferry
