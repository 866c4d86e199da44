#include "image/compare/planes.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/error.h"
#include "base/tensor.h"
#include "image/size_limits.h"

namespace ferry {
namespace {

using Layout = Recipe::Layout;
using Mixup = Planes::Mixup;

/// `planes` gives the sizes and the layout that the tensor's shape declares.
Planes arranged(const std::vector<double>& elements, Planes planes, Mixup mixup) {
  const bool is_planar = (planes.layout == Layout::nchw) != (mixup == Mixup::reshaped);
  const std::size_t stored_width = planes.width;
  planes.mixup = mixup;
  if (mixup == Mixup::transposed) std::swap(planes.width, planes.height);
  planes.values.reserve(elements.size());
  for (int c = 0; c < planes.channels; ++c) {
    for (int y = 0; y < planes.height; ++y) {
      for (int x = 0; x < planes.width; ++x) {
        const int column = mixup == Mixup::mirrored ? planes.width - 1 - x : x;
        const std::size_t pixel =
            mixup == Mixup::transposed ? x * stored_width + y : y * stored_width + column;
        planes.values.push_back(
            elements[is_planar ? c * planes.area() + pixel : pixel * planes.channels + c]);
      }
    }
  }
  return planes;
}

struct ChannelFit {
  Fit::Line line;
  double misfit = 1;
  double variance = 0;  ///< Of the pixels.
};

ChannelFit fit_channel(std::span<const double> values, std::span<const std::uint8_t> pixels) {
  // Measuring from the first value keeps a large offset from swamping a small spread.
  const double origin = values[0];
  std::int64_t sum_x = 0;
  std::int64_t sum_xx = 0;
  double sum_y = 0;
  double sum_yy = 0;
  double sum_xy = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double y = values[i] - origin;
    sum_x += pixels[i];
    sum_xx += pixels[i] * pixels[i];
    sum_y += y;
    sum_yy += y * y;
    sum_xy += y * pixels[i];
  }
  const auto n = static_cast<double>(values.size());
  const double xx = sum_xx - 1.0 * sum_x * sum_x / n;
  const double yy = sum_yy - sum_y * sum_y / n;
  const double xy = sum_xy - sum_x * sum_y / n;
  if (!(xx > 0 && yy > 0)) return {};
  const double slope = xy / xx;
  return {
      {slope, origin + (sum_y - slope * sum_x) / n}, std::max(1 - slope * xy / yy, 0.0), xx / n};
}

Fit fit_in_order(const Planes& planes, std::span<const std::uint8_t> pixels, bool reversed) {
  const int channels = planes.color_channels();
  Fit fit{.reversed = reversed, .misfit = 0};
  double squares = 0;
  for (int c = 0; c < channels; ++c) {
    const int source = reversed ? channels - 1 - c : c;
    const ChannelFit channel =
        fit_channel(planes.plane(c), pixels.subspan(source * planes.area(), planes.area()));
    fit.lines[c] = channel.line;
    fit.misfit += channel.misfit / channels;
    squares += channel.variance == 0 ? 255 * 255 : channel.misfit * channel.variance;
  }
  fit.levels = std::sqrt(squares / channels);
  return fit;
}

}  // namespace

std::vector<Planes> readings_of(const Tensor& tensor, Layout likely_layout) {
  Shape shape = tensor.shape();
  while (shape.size() > 3 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2)
    shape.insert(likely_layout == Layout::nchw ? shape.begin() : shape.end(), 1);
  const auto counts_channels = [&](int axis) {
    return shape.size() == 3 && (shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4);
  };
  if ((!counts_channels(0) && !counts_channels(2)) || tensor.size() == 0 ||
      std::ranges::max(shape) > longest_recipe_side) {
    refuse("holds {}; expected one image, as [1,C,H,W] or [1,H,W,C] with or without the first axis",
           describe(tensor));
  }

  const bool is_planar =
      counts_channels(0) && (!counts_channels(2) || likely_layout == Layout::nchw);
  const Planes declared{.layout = is_planar ? Layout::nchw : Layout::nhwc,
                        .width = static_cast<int>(shape[is_planar ? 2 : 1]),
                        .height = static_cast<int>(shape[is_planar ? 1 : 0]),
                        .channels = static_cast<int>(shape[is_planar ? 0 : 2])};
  const std::vector<double> elements = to_doubles(tensor);
  if (elements.size() != tensor.size()) {
    refuse("holds {}; expected an image's values, such as float32", describe(tensor));
  }
  std::vector<Planes> readings;
  for (const Mixup mixup : {Mixup::none, Mixup::reshaped, Mixup::transposed, Mixup::mirrored}) {
    readings.push_back(arranged(elements, declared, mixup));
  }
  return readings;
}

Fit fit_lines(const Planes& planes, std::span<const std::uint8_t> pixels) {
  const Fit straight = fit_in_order(planes, pixels, /*reversed=*/false);
  const Fit reversed = fit_in_order(planes, pixels, /*reversed=*/true);
  return reversed.misfit < straight.misfit ? reversed : straight;
}

}  // namespace ferry
