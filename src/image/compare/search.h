// Finds the preprocessing that comes closest to a tensor, by trying those that people write.
#pragma once

#include <vector>

#include "image/compare/planes.h"
#include "image/geometry.h"
#include "os/file.h"

namespace ferry {

struct Explanation {
  const Planes* reading = nullptr;
  DecodeOptions decode;
  int image_width = 0;
  int image_height = 0;
  bool squared = false;  ///< The largest middle square is cut out first, and `geometry` is of that.
  Geometry geometry;
  Recipe::Resize method;  ///< Only its filter, antialiasing and arithmetic count.
  Fit fit;                ///< From pixels in the recipe's channel order, or RGB if that is grey.
};

/// Keeps to the recipe wherever another choice is not clearly closer.
Explanation find_explanation(Bytes image, const Recipe& recipe,
                             const std::vector<Planes>& readings);

}  // namespace ferry
