// Works out what somebody else's preprocessing did differently from a recipe.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "os/file.h"

namespace ferry {

struct Difference {
  /// For programs: layout, element_type, size, channels, orientation, transparency, geometry,
  /// resize_method, channel_order, range, normalization or pixels.
  std::string kind;
  std::string text;  ///< A sentence or two for people.
};

struct TensorComparison {
  std::vector<Difference> differences;       ///< None if the tensors are the same.
  std::optional<double> largest_difference;  ///< Between elements, if the shapes agree.
};

/// `image` is the file that `theirs` was made from, and is known to decode. A missing batch axis
/// and the rounding of the element type do not count as differences.
TensorComparison compare_preprocessing(Bytes image, const Recipe& recipe, const Tensor& theirs);

}  // namespace ferry
