// Rescaled inputs, for an output that stays blank (constant, empty or NaN) on the usual ones.
#pragma once

#include <span>
#include <string_view>

#include "ferry/tensor.h"

namespace ferry::verification {

struct OtherScale {
  std::string_view title;  ///< Follows a sample's title.
  double factor, offset;
  /// Uniform noise from 0 to 1 is scaled, or else dark strokes on a light ground, from -1 to 1.
  bool has_strokes = false;

  /// Inputs of the same shapes. Masks, and integers beside floats, stay as they are.
  Tensors applied_to(Tensors inputs) const;
};

/// The likeliest first. The first is the range of 8-bit pixels.
std::span<const OtherScale> other_scales();

/// A tensor of that shape, of the elements of `pattern` repeated or cut along each axis.
Tensor tiled(const Tensor& pattern, const Shape& shape);

}  // namespace ferry::verification
