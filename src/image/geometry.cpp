#include "image/geometry.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "image/recipe.h"
#include "image/size_limits.h"

namespace ferry {
namespace {

using Resize = Recipe::Resize;

struct Size {
  std::int64_t width;
  std::int64_t height;

  bool is_allowed() const {
    return std::min(width, height) > 0 && std::max(width, height) <= longest_image_side &&
           width * height <= most_pixels;
  }
};

/// Python's round(), which the libraries that we match use.
std::int64_t round_to_even(double value) { return std::llrint(value); }

double ratio_for(Size image, const Resize& resize) {
  if (resize.rule == Resize::Rule::fit) {
    return std::min(1.0 * resize.width / image.width, 1.0 * resize.height / image.height);
  }
  const auto [least, most] = std::minmax(image.width, image.height);
  const double ratio = 1.0 * resize.size / least;
  return resize.max_size != 0 ? std::min(ratio, 1.0 * resize.max_size / most) : ratio;
}

Size size_by_short_side(Size image, const Resize& resize) {
  const auto [old_short, old_long] = std::minmax(image.width, image.height);
  std::int64_t new_short = resize.size;
  std::int64_t new_long = new_short * old_long / old_short;
  if (resize.rounding == Resize::Rounding::detr) {
    // In floating point, as transformers has it: the long side can fall one short of `max_size`.
    double exact = resize.size;
    if (resize.max_size != 0 && 1.0 * old_long / old_short * resize.size > resize.max_size) {
      exact = 1.0 * resize.max_size * old_short / old_long;
    }
    new_short = round_to_even(exact);
    new_long =
        new_short == old_short ? old_long : static_cast<std::int64_t>(exact * old_long / old_short);
  } else if (resize.max_size != 0 && new_long > resize.max_size) {
    new_short = resize.max_size * new_short / new_long;
    new_long = resize.max_size;
  }
  return image.width <= image.height ? Size{new_short, new_long} : Size{new_long, new_short};
}

std::int64_t to_multiple(double side, int multiple, Resize::MultipleRounding rounding) {
  using enum Resize::MultipleRounding;
  const double exact = side / multiple;
  const double whole = rounding == up     ? std::ceil(exact)
                       : rounding == down ? std::floor(exact)
                                          : exact;
  return multiple * std::max<std::int64_t>(round_to_even(whole), 1);
}

/// The width and height before they are rounded to a multiple.
std::pair<double, double> scaled_sides(Size image, const Resize& resize) {
  using enum Resize::Rounding;
  if (resize.rule == Resize::Rule::stretch) return {resize.width, resize.height};
  if (resize.rule == Resize::Rule::keep) return {image.width, image.height};
  if (resize.rule == Resize::Rule::short_side && resize.rounding != nearest &&
      resize.rounding != exact) {
    const Size size = size_by_short_side(image, resize);
    return {size.width, size.height};
  }
  const auto side = [&](std::int64_t old) {
    const double scaled = old * ratio_for(image, resize);
    if (resize.rounding == exact) return scaled;
    return resize.rounding == down ? std::floor(scaled) : std::nearbyint(scaled);
  };
  return {side(image.width), side(image.height)};
}

Size resized_size(Size image, const Resize& resize) {
  auto [width, height] = scaled_sides(image, resize);
  const bool grows = width + height > image.width + image.height;
  if (resize.direction == (grows ? Resize::Direction::shrink : Resize::Direction::enlarge)) {
    width = image.width;
    height = image.height;
  }
  const int multiple = std::max(resize.multiple, 1);
  return {to_multiple(width, multiple, resize.multiple_rounding),
          to_multiple(height, multiple, resize.multiple_rounding)};
}

Size window_size(Size image, const Recipe::Window& window) {
  if (window.rule == Recipe::Window::Rule::size) return {window.width, window.height};
  if (has_sizes(window)) return {image.width + window.width, image.height + window.height};
  const auto [least, most] = std::minmax(image.width, image.height);
  const std::int64_t side = window.rule == Recipe::Window::Rule::short_side ? least : most;
  return {side, side};
}

std::int64_t canvas_side(int most, std::int64_t image, int stride) {
  if (most == 0) return to_multiple(image, stride, Resize::MultipleRounding::up);
  return stride > 0 && image < most ? image + (most - image) % stride : most;
}

/// Where a frame starts among the pixels of an image that is `margin` longer, or shorter.
std::int64_t frame_start(std::int64_t margin, Recipe::Anchor anchor, bool is_vertical,
                         Recipe::Crop::Rounding rounding) {
  using enum Recipe::Anchor;
  if (anchor == center) {
    const bool to_even = rounding == Recipe::Crop::Rounding::even && margin > 0;
    return to_even ? round_to_even(margin / 2.0) : margin / 2;
  }
  return anchor == bottom_right || anchor == (is_vertical ? bottom_left : top_right) ? margin : 0;
}

Axis axis_of(int image, std::int64_t source, std::int64_t resized, std::int64_t size,
             const Recipe& recipe, bool is_vertical) {
  Axis axis{.source = static_cast<int>(source),
            .resized = resized,
            .count = static_cast<int>(std::min(resized, size)),
            .size = static_cast<int>(size),
            .image = image};
  if (const auto& window = recipe.window) {
    axis.start = (is_vertical ? window->y : window->x) +
                 static_cast<int>(
                     frame_start(image - source, window->anchor, is_vertical, window->rounding));
  }
  const std::int64_t start = frame_start(
      resized - size, recipe.letterbox ? recipe.letterbox->anchor : Recipe::Anchor::center,
      is_vertical, recipe.crop ? recipe.crop->rounding : Recipe::Crop::Rounding::down);
  axis.first = std::max<std::int64_t>(start, 0);
  axis.offset = static_cast<int>(axis.first - start);
  return axis;
}

}  // namespace

Geometry geometry_of(int width, int height, const Recipe& recipe) {
  validate(recipe);
  if (recipe.input != Recipe::Input::picture) {
    refuse("the recipe does not say how images are prepared; give one that does");
  }
  const Size image{width, height};
  if (!image.is_allowed()) {
    refuse("the image has {}x{} pixels; expected at least 1x1, and at most {} in all and {} a side",
           width, height, most_pixels, longest_image_side);
  }
  const Size window = recipe.window ? window_size(image, *recipe.window) : image;
  if (!window.is_allowed()) {
    refuse("the recipe would pad an image of {}x{} pixels to {}x{}, past the limit of {} in all",
           width, height, window.width, window.height, most_pixels);
  }
  const Size resized = recipe.resize ? resized_size(window, *recipe.resize) : window;

  Size tensor = resized;
  if (recipe.crop) tensor = {recipe.crop->width, recipe.crop->height};
  if (const auto& box = recipe.letterbox) {
    tensor = {canvas_side(box->width, resized.width, box->stride),
              canvas_side(box->height, resized.height, box->stride)};
  }
  if (!tensor.is_allowed()) {
    refuse(
        "the recipe would turn an image of {}x{} pixels into {}x{}, past the limit of {} in all "
        "and {} a side; give it a \"crop\" or a \"max_size\"",
        width, height, tensor.width, tensor.height, most_pixels, longest_image_side);
  }
  return {
      axis_of(width, window.width, resized.width, tensor.width, recipe, /*is_vertical=*/false),
      axis_of(height, window.height, resized.height, tensor.height, recipe, /*is_vertical=*/true),
      recipe.letterbox ? recipe.letterbox->fill : 0, recipe.window ? recipe.window->fill : 0};
}

}  // namespace ferry
