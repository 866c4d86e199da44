// The order of the floating-point steps here decides the last bit of a weight, and so whether a
// pixel equals the reference's. Do not simplify the formulas.
#include "image/resize/weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "image/recipe.h"

namespace ferry {
namespace {

using Filter = Recipe::Resize::Filter;
using Arithmetic = Recipe::Resize::Arithmetic;

double radius_of(Filter filter) {
  if (filter == Filter::area) return 0.5;
  return filter == Filter::bilinear ? 1 : filter == Filter::bicubic ? 2 : 3;
}

double sinc(double x) {
  const double angle = x * std::numbers::pi;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

/// `slope` is that of Keys' cubic at a distance of 1.
double weight_at(double x, Filter filter, double slope) {
  if (filter == Filter::area) return x > -0.5 && x <= 0.5 ? 1 : 0;
  if (filter == Filter::lanczos) return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
  x = std::abs(x);
  if (filter == Filter::bilinear) return std::max(1 - x, 0.0);
  if (x < 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * slope : 0;
}

double scale_of(const Axis& axis) { return static_cast<double>(axis.source) / axis.resized; }

/// OpenCV divides twice.
double opencv_scale_of(const Axis& axis) { return 1 / (1.0 * axis.resized / axis.source); }

/// The filter is widened by the scale, cut off at the image's edges, and scaled to a sum of 1.
Taps<double> antialiased_taps(const Axis& axis, Filter filter) {
  const double scale = scale_of(axis);
  const double widening = std::max(scale, 1.0);
  const double radius = radius_of(filter) * widening;
  const auto center_of = [&](int i) { return (axis.first + i + 0.5) * scale; };

  Taps<double> taps;
  for (int i = 0; i < axis.count; ++i) {
    const int first = std::max(static_cast<int>(std::floor(center_of(i) - radius + 0.5)), 0);
    const int end =
        std::min(static_cast<int>(std::floor(center_of(i) + radius + 0.5)), axis.source);
    taps.first.push_back(first);
    taps.count.push_back(end - first);
  }
  taps.longest = std::ranges::max(taps.count);
  taps.weights.resize(taps.first.size() * taps.longest);
  for (int i = 0; i < axis.count; ++i) {
    const auto run =
        std::span(taps.weights).subspan(std::size_t{1} * i * taps.longest, taps.count[i]);
    double sum = 0;
    for (int k = 0; k < taps.count[i]; ++k) {
      run[k] = weight_at((k + taps.first[i] - center_of(i) + 0.5) * (1 / widening), filter, -0.5);
      sum += run[k];
    }
    for (double& weight : run) weight = sum == 0 ? weight : weight / sum;
  }
  return taps;
}

/// The filter keeps its width, and the image's edge pixels are repeated outwards.
Taps<double> interpolating_taps(const Axis& axis, Filter filter) {
  // Only OpenCV has such a Lanczos filter, and its has four lobes.
  const int radius = filter == Filter::lanczos ? 4 : static_cast<int>(radius_of(filter));
  const auto weight_of = [&](double x) {
    return filter == Filter::lanczos ? sinc(x) * sinc(x / radius) : weight_at(x, filter, -0.75);
  };
  const auto inside = [&](int pixel) { return std::clamp(pixel, 0, axis.source - 1); };
  Taps<double> taps{.longest = 2 * radius};
  taps.weights.resize(axis.count * taps.longest);
  for (int i = 0; i < axis.count; ++i) {
    const double center = (axis.first + i + 0.5) * scale_of(axis) - 0.5;
    const int first = static_cast<int>(std::floor(center)) - radius + 1;
    const int last = first + taps.longest - 1;
    taps.first.push_back(inside(first));
    taps.count.push_back(inside(last) - inside(first) + 1);
    double sum = filter == Filter::lanczos ? 0 : 1;
    for (int pixel = first; filter == Filter::lanczos && pixel <= last; ++pixel) {
      sum += weight_of(pixel - center);
    }
    for (int pixel = first; pixel <= last; ++pixel) {
      taps.weights[i * taps.longest + inside(pixel) - inside(first)] +=
          weight_of(pixel - center) / sum;
    }
  }
  return taps;
}

/// Each source pixel counts by how much of it is covered, as in OpenCV's INTER_AREA.
Taps<double> covering_taps(const Axis& axis) {
  const double scale = scale_of(axis);
  Taps<double> taps{.longest = static_cast<int>(scale) + 2};
  for (int i = 0; i < axis.count; ++i) {
    const double begin = (axis.first + i) * scale;
    const int first = static_cast<int>(begin);
    taps.first.push_back(first);
    taps.count.push_back(std::min(taps.longest, axis.source - first));
    for (int pixel = first; pixel < first + taps.longest; ++pixel) {
      const double covered = std::min(pixel + 1.0, begin + scale) - std::max<double>(pixel, begin);
      taps.weights.push_back(std::max(covered, 0.0) / scale);
    }
  }
  return taps;
}

/// INTER_AREA where either side grows: only the first two of the covered pixels count.
Taps<double> leading_taps(const Axis& axis) {
  Taps<double> taps{.longest = 2};
  for (std::int64_t i = axis.first; i < axis.first + axis.count; ++i) {
    const int first = std::min(static_cast<int>(i * opencv_scale_of(axis)), axis.source - 1);
    const auto beyond =
        static_cast<float>(i + 1 - (first + 1) * (1.0 * axis.resized / axis.source));
    const bool has_second = beyond > 0 && first + 1 < axis.source;
    const double second = has_second ? beyond - std::floor(beyond) : 0;
    taps.first.push_back(first);
    taps.count.push_back(has_second ? 2 : 1);
    taps.weights.insert(taps.weights.end(), {1 - second, second});
  }
  return taps;
}

/// As many fractional bits as keep the largest weight within 16 bits.
int torch_places(const Taps<double>& taps) {
  const double largest = std::ranges::max(taps.weights);
  int places = 0;
  while (places < pillow_places && largest * (2 << places) + 0.5 < (1 << 15)) ++places;
  return places;
}

}  // namespace

Taps<double> real_taps(const Axis& axis, const Axis& other, const Recipe::Resize& resize) {
  if (resize.filter == Filter::nearest) {
    return {1, nearest_sources(axis, resize.arithmetic), std::vector(axis.count, 1),
            std::vector(axis.count, 1.0)};
  }
  if (resize.arithmetic == Arithmetic::opencv && resize.filter == Filter::area) {
    const bool grows = axis.resized > axis.source || other.resized > other.source;
    return grows ? leading_taps(axis) : covering_taps(axis);
  }
  return antialiases(resize) ? antialiased_taps(axis, resize.filter)
                             : interpolating_taps(axis, resize.filter);
}

Taps<std::int32_t> fixed_point_taps(const Axis& axis, const Recipe::Resize& resize) {
  Taps<double> real = real_taps(axis, axis, resize);
  const int places = resize.arithmetic == Arithmetic::torch ? torch_places(real) : pillow_places;
  Taps<std::int32_t> taps{real.longest, std::move(real.first), std::move(real.count)};
  taps.weights.reserve(real.weights.size());
  for (const double weight : real.weights) {
    const auto rounded =
        static_cast<std::int32_t>(std::copysign(0.5, weight) + weight * (1 << places));
    taps.weights.push_back(rounded << (pillow_places - places));
  }
  return taps;
}

Taps<std::int32_t> opencv_taps(const Axis& axis, bool vertical) {
  Taps<std::int32_t> taps{.longest = 2, .count = std::vector(axis.count, 2)};
  for (int i = 0; i < axis.count; ++i) {
    auto center = static_cast<float>((axis.first + i + 0.5) * opencv_scale_of(axis) - 0.5);
    if (!vertical) center = std::clamp(center, 0.0F, axis.source - 1.0F);
    const float fraction = center - std::floor(center);
    taps.first.push_back(static_cast<int>(std::floor(center)));
    for (const float weight : {1 - fraction, fraction}) {
      taps.weights.push_back(static_cast<std::int32_t>(std::lrint(weight * (1 << opencv_places))));
    }
  }
  return taps;
}

std::vector<int> nearest_sources(const Axis& axis, Arithmetic arithmetic) {
  // Pillow steps by repeated addition, whose rounding shows where a pixel's edge is hit exactly.
  // Past this many steps, which only a sliver of an image needs, multiplying keeps it quick.
  const double scale = scale_of(axis);
  const std::int64_t steps = std::min<std::int64_t>(axis.first, 1 << 24);
  double position = (axis.first - steps + 0.5) * scale;
  for (std::int64_t i = 0; i < steps; ++i) position += scale;

  std::vector<int> sources;
  for (std::int64_t i = axis.first; i < axis.first + axis.count; ++i, position += scale) {
    const double source = arithmetic == Arithmetic::pillow ? position
                          : arithmetic == Arithmetic::opencv
                              ? i * opencv_scale_of(axis)
                              : i * (1.0F * axis.source / axis.resized);
    sources.push_back(std::min(static_cast<int>(source), axis.source - 1));
  }
  return sources;
}

}  // namespace ferry
