// Puts the closest explanation of a tensor into words.
#include "image/compare/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/tensor.h"
#include "image/compare/search.h"
#include "image/compare/values.h"
#include "image/decode/decode.h"
#include "image/preprocess.h"
#include "image/recipe.h"

namespace ferry {
namespace {

using Resize = Recipe::Resize;
using Differences = std::vector<Difference>;

/// Below this share of explained variance, the tensor is not taken to show the image.
constexpr double least_likeness = 0.85;

template <typename... Args>
void add(Differences& list, const char* kind, fmt::format_string<Args...> format, Args&&... args) {
  list.push_back({kind, fmt::format(format, std::forward<Args>(args)...)});
}

/// Adds a difference if the two phrases differ.
void contrast(Differences& list, const char* kind, std::string_view theirs, std::string_view ours) {
  if (theirs != ours) add(list, kind, "Theirs {}; the recipe {}.", theirs, ours);
}

std::string phrase(Recipe::Layout layout) {
  return layout == Recipe::Layout::nchw ? "has the channels first (NCHW)"
                                        : "has the channels last (NHWC)";
}

std::string phrase(DecodeOptions::Orientation orientation) {
  return orientation == DecodeOptions::Orientation::exif
             ? "turns the image as its EXIF orientation says"
             : "ignores the image's EXIF orientation";
}

std::string phrase(DecodeOptions::Transparency transparency) {
  if (transparency == DecodeOptions::Transparency::drop) return "ignores transparency";
  return fmt::format("puts transparent parts over {}", word_for(transparency));
}

std::string phrase(const Resize& method) {
  const std::string_view filter = word_for(method.filter);
  if (method.arithmetic == Resize::Arithmetic::pillow) {
    return fmt::format("resizes like Pillow's {}", filter);
  }
  const bool is_opencv = method.arithmetic == Resize::Arithmetic::opencv;
  std::string text =
      fmt::format("resizes like {}'s {}", is_opencv ? "OpenCV" : "torchvision", filter);
  if (method.filter == Resize::Filter::nearest) return text;
  if (method.filter == Resize::Filter::area) return text + " (INTER_AREA)";
  if (method.filter == Resize::Filter::lanczos) return text + " (INTER_LANCZOS4)";
  if (is_opencv && method.filter == Resize::Filter::bicubic) return text + " (INTER_CUBIC)";
  if (!is_opencv) {
    text +=
        method.arithmetic == Resize::Arithmetic::torch ? " on 8-bit tensors" : " on float tensors";
  }
  return antialiases(method) ? text : text + " without antialiasing";
}

std::string phrase(const Geometry& geometry) {
  const Axis& x = geometry.x;
  const Axis& y = geometry.y;
  const bool keeps_aspect =
      std::abs(x.resized * y.source - y.resized * x.source) <= std::max(x.source, y.source);
  const bool crops = x.count < x.resized || y.count < y.resized;
  const bool pads = x.count < x.size || y.count < y.size;

  std::string text = fmt::format("{} the image to {}x{}", keeps_aspect ? "resizes" : "stretches",
                                 x.resized, y.resized);
  if (x.resized == x.source && y.resized == y.source) {
    text = "does not resize the image";
  } else if (keeps_aspect && crops) {
    text = fmt::format("resizes the short side to {} (giving {}x{})",
                       std::min(x.resized, y.resized), x.resized, y.resized);
  }
  if (x.source != x.image || y.source != y.image) {
    text =
        fmt::format("takes {}x{} at ({}, {}), then {}", x.source, y.source, x.start, y.start, text);
  }
  if (crops)
    text += fmt::format(" and crops {}x{} at ({}, {})", x.count, y.count, x.first, y.first);
  if (pads) {
    text += fmt::format(" and puts it at ({}, {}) on a background of grey level {}", x.offset,
                        y.offset, geometry.fill);
  }
  return crops || pads ? text : text + " with no crop";
}

/// What rounding alone may move an element by. A float tensor that torch resized was never rounded
/// to whole grey levels, as ours was, and OpenCV's wider filters round their weights.
double tolerance_for(const Recipe& recipe, double value) {
  const Resize method = recipe.resize.value_or(Resize{});
  const bool is_in_floats =
      method.arithmetic == Resize::Arithmetic::torch_float ||
      (method.arithmetic == Resize::Arithmetic::opencv && method.filter > Resize::Filter::bilinear);
  const double levels = is_in_floats ? 1.01 : 0.02;
  const double least_std = std::ranges::min(std::span(recipe.std).first(channel_count(recipe)));
  const double precision = recipe.element_type == ElementType::float16    ? 0x1p-10
                           : recipe.element_type == ElementType::bfloat16 ? 0x1p-7
                                                                          : 0;
  return levels * recipe.scale / least_std + precision * std::abs(value);
}

void compare_shapes(const Planes& theirs, const Planes& ours, Differences& list) {
  contrast(list, "layout", phrase(theirs.layout), phrase(ours.layout));
  const auto size = [](const Planes& planes) {
    return fmt::format("is {} wide and {} high", planes.width, planes.height);
  };
  const auto channels = [](const Planes& planes) {
    return planes.channels == 1 ? "is grey" : fmt::format("has {} channels", planes.channels);
  };
  if (size(theirs) != size(ours))
    add(list, "size", "Theirs {}; the recipe's {}.", size(theirs), size(ours));
  if (theirs.channels != ours.channels) {
    add(list, "channels", "Theirs {}; the recipe's {}.", channels(theirs), channels(ours));
  }
}

void describe_mixup(Planes::Mixup mixup, Differences& list) {
  if (mixup == Planes::Mixup::reshaped) {
    add(list, "layout",
        "Theirs is scrambled: it was reshaped or copied to the other layout, where it had to be "
        "transposed.");
  } else if (mixup == Planes::Mixup::transposed) {
    add(list, "layout",
        "Theirs has rows and columns exchanged, as .T or swapaxes(0, 2) leaves them.");
  } else if (mixup == Planes::Mixup::mirrored) {
    add(list, "geometry", "Theirs is mirrored left to right, as by a training augmentation.");
  }
}

void describe(const Explanation& found, const Recipe& recipe, Differences& list) {
  describe_mixup(found.reading->mixup, list);
  contrast(list, "orientation", phrase(found.decode.orientation),
           phrase(recipe.decode.orientation));
  contrast(list, "transparency", phrase(found.decode.transparency),
           phrase(recipe.decode.transparency));
  // On the image as they decoded it, so that an ignored orientation counts once.
  const Geometry geometry = geometry_of(found.image_width, found.image_height, recipe);
  const std::string first_step = found.squared ? "cuts out the middle square, then " : "";
  contrast(list, "geometry", first_step + phrase(found.geometry), phrase(geometry));

  // Resizing without rounding to whole levels leaves 0.3 of one.
  const bool is_explained = found.fit.levels < 0.45;
  if (recipe.resize && is_explained) {
    contrast(list, "resize_method", phrase(found.method), phrase(*recipe.resize));
  }
  if (found.fit.reversed) {
    const bool is_bgr = recipe.color == Recipe::Color::bgr;
    contrast(list, "channel_order", is_bgr ? "is RGB" : "is BGR, as OpenCV reads images",
             is_bgr ? "is BGR" : "is RGB");
  }
  for (Difference& difference :
       value_differences(found.fit, found.reading->color_channels(), recipe)) {
    list.push_back(std::move(difference));
  }
  if (!is_explained) {
    add(list, "resize_method",
        "Theirs matches no resize that ferry knows. The closest {} and is typically {:.1f} grey "
        "levels away; another library, crop or JPEG decoder can cause that.",
        phrase(found.method), found.fit.levels);
  }
}

/// Says why the elements differ.
void explain(Bytes image, const Recipe& recipe, const std::vector<Planes>& readings,
             Differences& list) {
  const std::vector<double>& values = readings.front().values;
  const auto unsound =
      std::ranges::count_if(values, [](double value) { return !std::isfinite(value); });
  if (unsound > 0)
    return add(list, "pixels", "Theirs has {} elements that are NaN or infinite.", unsound);

  const Explanation found = find_explanation(image, recipe, readings);
  if (found.fit.misfit <= 1 - least_likeness) return describe(found, recipe, list);
  const auto [least, most] = std::ranges::minmax(values);
  add(list, "pixels",
      "Theirs, with values from {:.4g} to {:.4g}, could not be matched to this image. It may be "
      "of "
      "another image or a random crop, or this image may be too plain to tell: use a colourful "
      "photo.",
      least, most);
}

}  // namespace

TensorComparison compare_preprocessing(Bytes image, const Recipe& recipe, const Tensor& theirs) {
  const std::vector<Planes> readings = readings_of(theirs, recipe.layout);
  const Planes& plain = readings.front();
  const Planes ours =
      readings_of(input_tensor(decode_bytes(image, recipe.decode), recipe), recipe.layout).front();

  TensorComparison comparison;
  Differences& list = comparison.differences;
  compare_shapes(plain, ours, list);
  if (theirs.type() != recipe.element_type) {
    add(list, "element_type", "Theirs is {}; the recipe's is {}.", to_string(theirs.type()),
        to_string(recipe.element_type));
  }

  if (plain.width != ours.width || plain.height != ours.height || plain.channels != ours.channels) {
    explain(image, recipe, readings, list);
    return comparison;
  }
  double largest = 0;
  bool is_same = true;
  for (std::size_t i = 0; i < ours.values.size(); ++i) {
    const double difference = std::abs(plain.values[i] - ours.values[i]);
    largest = std::max(largest, difference);
    is_same = is_same && difference <= tolerance_for(recipe, ours.values[i]);
  }
  if (std::isfinite(largest)) comparison.largest_difference = largest;
  if (!is_same) explain(image, recipe, readings, list);
  if (!is_same && list.empty()) {
    add(list, "pixels", "Theirs takes the recipe's steps but rounds differently, by up to {:.3g}.",
        largest);
  }
  return comparison;
}

}  // namespace ferry
