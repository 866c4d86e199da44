// Where an image's pixels land in the tensor: the recipe's resize, crop and letterbox as numbers.
#pragma once

#include <cstdint>

#include "ferry/recipe.h"

namespace ferry {

/// One axis. Of the `image` pixels, a window of `source` from `start` is resized to `resized`. Then
/// `count` of those, from `first`, are put at `offset` in a tensor axis of `size`.
struct Axis {
  int source = 0;
  std::int64_t resized = 0;
  std::int64_t first = 0;
  int count = 0;
  int offset = 0;
  int size = 0;
  int image = 0;
  int start = 0;  ///< The window may pass either edge.

  /// Places are measured from the edge, so the first pixel's middle is at 0.5.
  double to_tensor(double place) const {
    return (place - start) * resized / source - first + offset;
  }
  double to_image(double place) const {
    return (place - offset + first) * source / resized + start;
  }

  bool operator==(const Axis&) const = default;
};

struct Geometry {
  Axis x;
  Axis y;
  int fill = 0;  ///< The grey level around the resized image, or Letterbox::mean_fill.
  int window_fill = 0;

  bool operator==(const Geometry&) const = default;
};

/// Throws if the recipe is not valid, or the image or the tensor is past the limits.
Geometry geometry_of(int width, int height, const Recipe& recipe);

}  // namespace ferry
