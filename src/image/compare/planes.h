// A tensor seen as an image, and how closely it follows a candidate's pixels.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ferry/recipe.h"

namespace ferry {

/// One way to take a tensor's elements as an image.
struct Planes {
  enum class Mixup {
    none,
    reshaped,    ///< The shape is of one layout, and the elements are in the order of the other.
    transposed,  ///< Rows and columns are exchanged.
    mirrored,
  };

  Recipe::Layout layout = Recipe::Layout::nchw;
  Mixup mixup = Mixup::none;
  int width = 0;
  int height = 0;
  int channels = 0;
  std::vector<double> values;  ///< Channel by channel.

  std::size_t area() const { return static_cast<std::size_t>(width) * height; }
  int color_channels() const { return channels == 1 ? 1 : 3; }
  std::span<const double> plane(int channel) const {
    return std::span(values).subspan(channel * area(), area());
  }
};

/// The ways to read a tensor, the plain one first. Throws if it cannot be one image.
std::vector<Planes> readings_of(const Tensor& tensor, Recipe::Layout likely_layout);

/// The straight lines that take a candidate's pixels closest to a tensor's values.
struct Fit {
  struct Line {
    double slope = 0;
    double intercept = 0;
  };

  std::array<Line, 3> lines;  ///< For each of the tensor's channels.
  bool reversed = false;      ///< Its first channel follows the candidate's last.
  double misfit = 1;          ///< The share of its variance that the lines leave unexplained.
  double levels = 255;        ///< The root mean square of what they leave, in grey levels.
};

/// `pixels` has the planes' size and order, and one channel or three.
Fit fit_lines(const Planes& planes, std::span<const std::uint8_t> pixels);

}  // namespace ferry
