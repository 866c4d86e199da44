// Which source pixels make each resized pixel along one axis, and with what weights, as each
// library works it out.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "image/geometry.h"

namespace ferry {

/// For each pixel that the axis keeps, a run of source pixels and their weights.
template <typename Weight>
struct Taps {
  int longest = 0;  ///< Shorter runs are padded to this many weights with zeros.
  std::vector<int> first;
  std::vector<int> count;
  std::vector<Weight> weights;

  int size() const { return static_cast<int>(first.size()); }
  std::span<const Weight> weights_of(std::size_t pixel) const {
    return std::span(weights).subspan(pixel * longest, count[pixel]);
  }
};

/// The fractional bits of Pillow's fixed-point weights, and of OpenCV's.
constexpr int pillow_places = 22;
constexpr int opencv_places = 11;

/// OpenCV's area filter also looks at the `other` axis.
Taps<double> real_taps(const Axis& axis, const Axis& other, const Recipe::Resize& resize);

/// With `pillow_places`. torch's weights have fewer, and are shifted up to match.
Taps<std::int32_t> fixed_point_taps(const Axis& axis, const Recipe::Resize& resize);

/// With `opencv_places`. At the top and bottom OpenCV blends a row with itself, which rounds
/// differently from copying it, so a vertical run may reach one row outside the image.
Taps<std::int32_t> opencv_taps(const Axis& axis, bool vertical);

std::vector<int> nearest_sources(const Axis& axis, Recipe::Resize::Arithmetic arithmetic);

}  // namespace ferry
