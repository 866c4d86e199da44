#include "tasks/masks.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/error.h"
#include "tasks/floats.h"
#include "tasks/scores.h"

namespace ferry {
namespace {

using Class = std::int16_t;
constexpr Class no_class = -1;

/// The two cells of a plane that one of the image's pixels lies between, along one axis.
struct Tap {
  int low = 0;
  int high = 0;
  float weight = 0;  ///< Of `high`.
  bool is_seen = false;

  int nearest() const { return weight < 0.5F ? low : high; }
};

Tap tap_for(int pixel, const Axis& axis, int cells) {
  const double place = axis.to_tensor(pixel + 0.5);
  const double cell = std::clamp(place * cells / axis.size - 0.5, 0.0, cells - 1.0);
  const int low = static_cast<int>(cell);
  return {
      low, std::min(low + 1, cells - 1), static_cast<float>(cell - low),
      place >= 0 && place <= axis.size && pixel >= axis.start && pixel < axis.start + axis.source};
}

std::vector<Tap> taps_for(int first, int count, const Axis& axis, int cells) {
  std::vector<Tap> taps(count);
  for (int i = 0; i < count; ++i) taps[i] = tap_for(first + i, axis, cells);
  return taps;
}

/// `at(x, y)` gives a cell. A weight of 0 must hide a score of minus infinity.
template <typename At>
float interpolate(const Tap& x, const Tap& y, const At& at) {
  const auto mix = [](float a, float b, float weight) {
    return weight == 0 ? a : a * (1 - weight) + b * weight;
  };
  return mix(mix(at(x.low, y.low), at(x.high, y.low), x.weight),
             mix(at(x.low, y.high), at(x.high, y.high), x.weight), y.weight);
}

struct Range {
  int first = 0;
  int count = 0;
};

/// The pixels from `start` to `end`, cropped as Ultralytics does, that the cells `low` to `high`
/// can influence.
Range pixels_near(int low, int high, int cells, float start, float end, const Axis& axis) {
  const auto pixel = [&](double place) {
    return static_cast<int>(std::clamp(std::ceil(place), 0.0, 1.0 * axis.image));
  };
  const double cell = 1.0 * axis.size / cells;
  const int first = std::max(pixel(start), pixel(axis.to_image((low - 1) * cell) - 0.5));
  const int last = std::min(pixel(end), pixel(axis.to_image((high + 2) * cell)));
  return {first, std::max(0, last - first)};
}

Class checked_class(double number) {
  if (number > std::numeric_limits<Class>::max()) {
    refuse("gives the class {:.0f}, past the limit of 32767 for a segmentation", number);
  }
  return number < 0 ? no_class : static_cast<Class>(number);
}

Segmentation blank(const Geometry& geometry) {
  const int width = geometry.x.image;
  const int height = geometry.y.image;
  return {width, height, std::vector<Class>(static_cast<std::size_t>(width) * height, no_class)};
}

/// Tells a pixel's class from a semantic model's output.
class ClassFinder {
 public:
  ClassFinder(Tensor values, const SemanticLayout& layout, Recipe::Scores stated,
              const OutputRange& range, std::optional<double> threshold)
      : tensor_(std::move(values)),
        values_(tensor_.values<float>()),
        channels_(layout.channels),
        width_(layout.width),
        cells_(width_ * layout.height),
        cell_step_(layout.has_channels_last ? channels_ : 1),
        channel_step_(layout.has_channels_last ? 1 : cells_),
        threshold_(threshold) {
    if (channels_ > 1 && !threshold) {
      find_best_of_cells();
    } else if (channels_ > 0) {
      const auto [least, most] = std::ranges::minmax(values_);
      kind_ = kind_of_scores(stated, range, layout.output, least, most, values_.size());
    }
    const double level = threshold.value_or(0.5);
    foreground_ = kind_ == Recipe::Scores::logits              ? std::log(level / (1 - level))
                  : kind_ == Recipe::Scores::log_probabilities ? std::log(level)
                                                               : level;
  }

  Class class_at(const Tap& x, const Tap& y) const {
    if (channels_ == 0) return checked_class(values_[cell(x.nearest(), y.nearest())]);
    if (channels_ == 1) return score(x, y, 0) > foreground_;
    if (!best_.empty()) {
      // A class that wins at four corners wins between them, and that is so for most pixels.
      const Class corner = best_[cell(x.low, y.low)];
      if (corner == best_[cell(x.high, y.low)] && corner == best_[cell(x.low, y.high)] &&
          corner == best_[cell(x.high, y.high)]) {
        return corner;
      }
    }
    Class best = 0;
    float highest = score(x, y, 0);
    for (std::size_t channel = 1; channel < channels_; ++channel) {
      if (const float value = score(x, y, channel); value > highest) {
        highest = value;
        best = static_cast<Class>(channel);
      }
    }
    return !threshold_ || probability(x, y, highest) > *threshold_ ? best : no_class;
  }

 private:
  std::size_t cell(int x, int y) const { return y * width_ + x; }

  float score(const Tap& x, const Tap& y, std::size_t channel) const {
    const float* plane = values_.data() + channel * channel_step_;
    return interpolate(x, y, [&](int u, int v) { return plane[cell(u, v) * cell_step_]; });
  }

  float probability(const Tap& x, const Tap& y, float highest) const {
    if (kind_ == Recipe::Scores::probabilities) return highest;
    float total = 0;
    for (std::size_t i = 0; i < channels_; ++i) total += std::exp(score(x, y, i) - highest);
    return 1 / total;
  }

  void find_best_of_cells() {
    best_.resize(cells_);
    std::vector<float> highest(cells_, -INFINITY);
    for (std::size_t channel = 0; channel < channels_; ++channel) {
      for (std::size_t i = 0; i < cells_; ++i) {
        const float value = values_[channel * channel_step_ + i * cell_step_];
        if (value <= highest[i]) continue;
        highest[i] = value;
        best_[i] = static_cast<Class>(channel);
      }
    }
  }

  Tensor tensor_;
  std::span<const float> values_;
  std::size_t channels_, width_, cells_, cell_step_, channel_step_;
  std::optional<double> threshold_;
  Recipe::Scores kind_ = Recipe::Scores::logits;
  double foreground_ = 0;  ///< The level that a lone channel must pass.
  std::vector<Class> best_;
};

}  // namespace

Mask mask_from(const Plane& plane, float level, const Box& bounds, const Geometry& geometry) {
  const auto at = [&](int x, int y) {
    return plane.values[static_cast<std::size_t>(y) * plane.width + x];
  };
  int left = plane.width, top = plane.height, right = -1, bottom = -1;
  for (int y = 0; y < plane.height; ++y) {
    for (int x = 0; x < plane.width; ++x) {
      if (at(x, y) <= level) continue;
      left = std::min(left, x);
      right = std::max(right, x);
      top = std::min(top, y);
      bottom = y;
    }
  }
  const Range across = pixels_near(left, right, plane.width, bounds.x0, bounds.x1, geometry.x);
  const Range down = pixels_near(top, bottom, plane.height, bounds.y0, bounds.y1, geometry.y);
  if (right < 0 || across.count == 0 || down.count == 0) return {};

  Mask mask{across.first, down.first, across.count, down.count};
  mask.pixels.resize(static_cast<std::size_t>(mask.width) * mask.height);
  const std::vector<Tap> columns = taps_for(mask.x, mask.width, geometry.x, plane.width);
  std::uint8_t* pixel = mask.pixels.data();
  for (const Tap& y : taps_for(mask.y, mask.height, geometry.y, plane.height)) {
    for (const Tap& x : columns) *pixel++ = x.is_seen && y.is_seen && interpolate(x, y, at) > level;
  }
  return mask;
}

Segmentation classes_from(const Tensors& outputs, const SemanticLayout& layout,
                          Recipe::Scores stated, const OutputRange& range,
                          std::optional<double> threshold, const Geometry& geometry) {
  const ClassFinder finder(floats_of(outputs, layout.output), layout, stated, range, threshold);
  Segmentation result = blank(geometry);
  const std::vector<Tap> columns = taps_for(0, result.width, geometry.x, layout.width);
  Class* pixel = result.classes.data();
  for (const Tap& y : taps_for(0, result.height, geometry.y, layout.height)) {
    for (const Tap& x : columns)
      *pixel++ = x.is_seen && y.is_seen ? finder.class_at(x, y) : no_class;
  }
  return result;
}

Segmentation classes_from(std::span<const Detection> objects, const Geometry& geometry) {
  Segmentation result = blank(geometry);
  for (const Detection& object : objects) {
    const Mask& mask = *object.mask;
    const Class index = checked_class(object.index);
    const std::uint8_t* inside = mask.pixels.data();
    for (std::size_t y = mask.y; std::cmp_less(y, mask.y + mask.height); ++y) {
      for (Class& pixel :
           std::span(result.classes).subspan(y * result.width + mask.x, mask.width)) {
        if (*inside++ != 0 && pixel == no_class) pixel = index;
      }
    }
  }
  return result;
}

std::vector<Segmentation::Segment> segments_of(const Segmentation& segmentation) {
  std::vector<Segmentation::Segment> segments(std::ranges::max(segmentation.classes) + 1);
  const Class* row = segmentation.classes.data();
  for (int y = 0; y < segmentation.height; ++y, row += segmentation.width) {
    for (int start = 0, end = 0; start < segmentation.width; start = end) {
      while (end < segmentation.width && row[end] == row[start]) ++end;
      if (row[start] == no_class) continue;
      auto& [index, label, pixels, box] = segments[row[start]];
      if (pixels == 0) box = {1.0F * start, 1.0F * y};
      index = row[start];
      pixels += end - start;
      box = {std::min<float>(box.x0, start), box.y0, std::max<float>(box.x1, end), y + 1.0F};
    }
  }
  std::erase_if(segments, [](const auto& segment) { return segment.pixels == 0; });
  std::ranges::sort(segments, {},
                    [](const auto& each) { return std::pair(-each.pixels, each.index); });
  return segments;
}

}  // namespace ferry
