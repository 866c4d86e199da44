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
    return std::min(width, height) > 0 && std::max(width, height) <= longest_picture_side &&
           width * height <= most_pixels;
  }
};

/// Python's round(), which the libraries that we match use.
std::int64_t round_to_even(double value) { return std::llrint(value); }

Size resized_size(Size picture, const Resize& resize) {
  if (resize.rule == Resize::Rule::stretch) return {resize.width, resize.height};
  if (resize.rule == Resize::Rule::fit) {
    const double ratio =
        std::min(1.0 * resize.width / picture.width, 1.0 * resize.height / picture.height);
    return {round_to_even(picture.width * ratio), round_to_even(picture.height * ratio)};
  }
  const auto [old_short, old_long] = std::minmax(picture.width, picture.height);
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
  return picture.width <= picture.height ? Size{new_short, new_long} : Size{new_long, new_short};
}

std::int64_t canvas_side(int most, std::int64_t picture, int stride) {
  return stride > 0 && picture < most ? picture + (most - picture) % stride : most;
}

Axis centered(int source, std::int64_t resized, std::int64_t size, bool rounds_to_even) {
  Axis axis{.source = source, .resized = resized, .size = static_cast<int>(size)};
  axis.count = static_cast<int>(std::min(resized, size));
  axis.offset = (axis.size - axis.count) / 2;
  const std::int64_t margin = resized - axis.count;
  axis.first = rounds_to_even ? round_to_even(margin / 2.0) : margin / 2;
  return axis;
}

}  // namespace

Geometry geometry_of(int width, int height, const Recipe& recipe) {
  validate(recipe);
  Size resized{width, height};
  if (!resized.is_allowed()) {
    refuse(
        "the picture has {}x{} pixels; expected at least 1x1, and at most {} in all and {} a side",
        width, height, most_pixels, longest_picture_side);
  }
  if (recipe.resize) resized = resized_size(resized, *recipe.resize);
  resized = {std::max<std::int64_t>(resized.width, 1), std::max<std::int64_t>(resized.height, 1)};

  Size tensor = resized;
  if (recipe.crop) tensor = {recipe.crop->width, recipe.crop->height};
  if (const auto& box = recipe.letterbox) {
    tensor = {canvas_side(box->width, resized.width, box->stride),
              canvas_side(box->height, resized.height, box->stride)};
  }
  if (!tensor.is_allowed()) {
    refuse(
        "the recipe would turn a picture of {}x{} pixels into {}x{}, past the limit of {} in all "
        "and {} a side; give it a \"crop\" or a \"max_size\"",
        width, height, tensor.width, tensor.height, most_pixels, longest_picture_side);
  }
  const bool even = recipe.crop && recipe.crop->rounding == Recipe::Crop::Rounding::even;
  return {centered(width, resized.width, tensor.width, even),
          centered(height, resized.height, tensor.height, even),
          recipe.letterbox ? recipe.letterbox->fill : 0};
}

}  // namespace ferry
