// A fitted line absorbs any scale, mean and std, so the search is only over what moves pixels. It
// takes the coarsest choices first, and stops at the first exact match.
#include "image/compare/search.h"

#include <algorithm>
#include <map>
#include <utility>

#include "image/decode/decode.h"
#include "image/pixel_kernels.h"
#include "image/preprocess.h"

namespace ferry {
namespace {

using Resize = Recipe::Resize;
using Rule = Resize::Rule;

std::vector<Resize> all_methods() {
  using enum Resize::Filter;
  using enum Resize::Arithmetic;
  // Of two that give the same pixels, the earlier is named.
  std::vector<Resize> methods;
  for (const auto filter : {bilinear, nearest})
    methods.push_back({.filter = filter, .arithmetic = opencv});
  for (const auto filter : {bilinear, bicubic, nearest, area, lanczos})
    methods.push_back({.filter = filter});
  for (const auto filter : {area, bicubic, lanczos})
    methods.push_back({.filter = filter, .arithmetic = opencv});
  methods.push_back({.filter = nearest, .arithmetic = torch});
  for (const auto arithmetic : {torch, torch_float}) {
    for (const auto filter : {bilinear, bicubic}) {
      for (const bool antialias : {true, false}) {
        methods.push_back({.filter = filter, .antialias = antialias, .arithmetic = arithmetic});
      }
    }
  }
  return methods;
}

/// The axis itself, and the others that rounding its size or its margin differently gives.
std::vector<Axis> roundings_of(const Axis& axis) {
  std::vector<Axis> axes = {axis};
  if (axis.count < axis.size || axis.resized == axis.size) return axes;
  for (const std::int64_t resized : {axis.resized, axis.resized + 1}) {
    for (const int up : {0, 1}) {
      Axis other = axis;
      other.resized = resized;
      other.first = (resized - axis.size + up) / 2;
      if (std::ranges::count(axes, other) == 0) axes.push_back(other);
    }
  }
  return axes;
}

class Search {
 public:
  Search(Bytes file, const Recipe& recipe, const std::vector<Planes>& readings)
      : recipe_(recipe), readings_(readings) {
    using enum DecodeOptions::Orientation;
    using enum DecodeOptions::Transparency;
    add_image(file, recipe.decode);
    for (const auto orientation : {recipe.decode.orientation, exif, stored}) {
      for (const auto transparency : {recipe.decode.transparency, drop, white, black}) {
        add_image(file, {orientation, transparency, recipe.decode.depth});
      }
    }
    best_ = {.reading = &readings.front(),
             .decode = recipe.decode,
             .method = recipe.resize.value_or(Resize{})};
  }

  Explanation run() {
    try_readings_and_usual_geometries();
    if (best_.geometry.x.size == 0) return best_;
    try_methods(best_);
    try_roundings(best_);
    try_squaring(best_);
    for (const Explanation& close : closest_crops()) try_roundings(close);
    const ImageView whole = image_for({.decode = best_.decode});
    best_.image_width = whole.width;
    best_.image_height = whole.height;
    return best_;
  }

 private:
  void add_image(Bytes file, const DecodeOptions& options) {
    if (std::ranges::count(tried_options_, options) > 0) return;
    tried_options_.push_back(options);
    Image image = decode_bytes(file, options);
    const auto is_same = [&](const auto& known) { return known.second.pixels == image.pixels; };
    if (std::ranges::none_of(images_, is_same)) images_.emplace_back(options, std::move(image));
  }

  ImageView image_for(const Explanation& candidate) const {
    const Image& image =
        std::ranges::find(images_, candidate.decode, &std::pair<DecodeOptions, Image>::first)
            ->second;
    if (!candidate.squared) return image;
    const int side = std::min(image.width, image.height);
    const std::size_t stride = 3 * image.width;
    const std::size_t corner = (image.height - side) / 2 * stride + (image.width - side) / 2 * 3;
    return {&image.pixels[corner], side, side, PixelFormat::rgb, stride};
  }

  bool is_exact() const { return best_.fit.levels < 0.005; }

  /// Measures a candidate, and keeps it if it is clearly the best so far.
  Fit consider(Explanation candidate) {
    if (is_exact()) return {};
    const Planes& planes = *candidate.reading;
    Recipe plain{.decode = candidate.decode,
                 .resize = candidate.method,
                 .scale = 1,
                 .element_type = ElementType::uint8};
    if (recipe_.color == Recipe::Color::bgr) plain.color = Recipe::Color::bgr;
    if (recipe_.color == Recipe::Color::grey3) plain.color = Recipe::Color::grey3;
    if (planes.channels == 1) plain.color = Recipe::Color::grey;
    std::vector<std::uint8_t> pixels(planes.area() * planes.color_channels());
    preprocess_into(image_for(candidate), plain, candidate.geometry, image_isa(), pixels.data());
    candidate.fit = fit_lines(planes, pixels);
    if (candidate.fit.misfit < 0.95 * best_.fit.misfit) best_ = candidate;
    return candidate.fit;
  }

  /// Resizes, and then crops or pads to the tensor's size.
  Geometry geometry_for(const Explanation& candidate, const std::optional<Resize>& resize) const {
    const ImageView image = image_for(candidate);
    Recipe recipe{.resize = resize, .crop = recipe_.crop.value_or(Recipe::Crop{})};
    recipe.crop->width = candidate.reading->width;
    recipe.crop->height = candidate.reading->height;
    return geometry_of(image.width, image.height, recipe);
  }

  std::vector<Geometry> usual_geometries(const Explanation& candidate) const {
    const int width = candidate.reading->width;
    const int height = candidate.reading->height;
    const int side = std::min(width, height);
    const ImageView image = image_for(candidate);
    Geometry own = geometry_of(image.width, image.height, recipe_);
    if (own.x.size != width || own.y.size != height) own = geometry_for(candidate, recipe_.resize);
    if (recipe_.letterbox) own.fill = std::max(recipe_.letterbox->fill, 0);
    std::vector<Geometry> geometries = {
        own,
        geometry_for(candidate, Resize{.rule = Rule::stretch, .width = width, .height = height}),
        geometry_for(candidate, Resize{.size = side}), geometry_for(candidate, std::nullopt)};

    Geometry corner = geometry_for(candidate, Resize{.size = side});
    corner.x.first = corner.y.first = 0;
    geometries.push_back(corner);

    Geometry boxed =
        geometry_for(candidate, Resize{.rule = Rule::fit, .width = width, .height = height});
    for (const bool in_corner : {false, true}) {
      if (in_corner) boxed.x.offset = boxed.y.offset = 0;
      for (const int fill : {0, 114, 127, 128, 255}) {
        boxed.fill = fill;
        if (std::ranges::count(geometries, boxed) == 0) geometries.push_back(boxed);
      }
    }
    if (side <= 4096) {
      const int larger = side * 8 / 7;  // As 256 is to 224.
      geometries.push_back(geometry_for(candidate, Resize{.size = larger}));
      geometries.push_back(geometry_for(
          candidate, Resize{.rule = Rule::stretch, .width = larger, .height = larger}));
    }
    return geometries;
  }

  void try_readings_and_usual_geometries() {
    Explanation candidate = best_;
    for (const Planes& reading : readings_) {
      for (const auto& decoded : images_) {
        candidate.reading = &reading;
        candidate.decode = decoded.first;
        for (const Geometry& geometry : usual_geometries(candidate)) {
          candidate.geometry = geometry;
          consider(candidate);
        }
      }
    }
  }

  void try_methods(Explanation candidate) {
    static const std::vector<Resize> methods = all_methods();
    candidate.method = recipe_.resize.value_or(Resize{});
    consider(candidate);
    for (const Resize& method : methods) {
      candidate.method = method;
      consider(candidate);
    }
  }

  void try_roundings(Explanation candidate) {
    const Geometry geometry = candidate.geometry;
    for (const Axis& x : roundings_of(geometry.x)) {
      for (const Axis& y : roundings_of(geometry.y)) {
        candidate.geometry = {x, y, geometry.fill, geometry.window_fill};
        try_methods(candidate);
      }
    }
  }

  void try_squaring(Explanation candidate) {
    candidate.squared = true;
    candidate.geometry = geometry_for(candidate, Resize{.rule = Rule::stretch,
                                                        .width = candidate.reading->width,
                                                        .height = candidate.reading->height});
    try_methods(candidate);
  }

  /// Tries each size up to half as large again as the crop. Gives the best two, since the wrong
  /// method or rounding can make a neighbour of the right size look closer.
  std::vector<Explanation> closest_crops() {
    const int side = std::max(best_.reading->width, best_.reading->height);
    if (is_exact() || side > 1024) return {};
    std::multimap<double, Explanation> ranked;
    Explanation candidate = best_;
    candidate.squared = false;
    for (int size = side; size <= side * 3 / 2; ++size) {
      for (const Rule rule : {Rule::short_side, Rule::stretch}) {
        candidate.geometry = geometry_for(candidate, Resize{rule, size, 0, size, size});
        ranked.emplace(consider(candidate).misfit, candidate);
      }
    }
    return {ranked.begin()->second, std::next(ranked.begin())->second};
  }

  const Recipe& recipe_;
  const std::vector<Planes>& readings_;
  std::vector<DecodeOptions> tried_options_;
  std::vector<std::pair<DecodeOptions, Image>> images_;  ///< Only those that differ.
  Explanation best_;
};

}  // namespace

Explanation find_explanation(Bytes file, const Recipe& recipe,
                             const std::vector<Planes>& readings) {
  return Search(file, recipe, readings).run();
}

}  // namespace ferry
