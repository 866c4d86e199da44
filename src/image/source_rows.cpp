#include "image/source_rows.h"

#include <algorithm>
#include <span>

#include "image/pixel_kernels.h"
#include "image/recipe.h"
#include "image/view.h"
#include "image/yuv.h"

namespace ferry {
namespace {

/// Sets all three channels to the luma of ITU-R 601, in Pillow's fixed point.
void make_grey(std::span<std::uint8_t> row, bool blue_first) {
  for (std::size_t i = 0; i < row.size(); i += 3) {
    const int red = row[i + (blue_first ? 2 : 0)];
    const int blue = row[i + (blue_first ? 0 : 2)];
    row[i] = row[i + 1] = row[i + 2] =
        (19595 * red + 38470 * row[i + 1] + 7471 * blue + 0x8000) >> 16;
  }
}

bool is_inside(const Axis& axis, int size) {
  return axis.start >= 0 && axis.start + axis.source <= size;
}

}  // namespace

SourceRows::SourceRows(const ImageView& image)
    : image_(image), x_{.source = image.width}, y_{.source = image.height} {}

SourceRows::SourceRows(const ImageView& image, const Recipe& recipe, const Geometry& geometry,
                       Isa isa)
    : image_(image),
      x_(geometry.x),
      y_(geometry.y),
      isa_(isa),
      transparency_(image.has_alpha ? recipe.decode.transparency
                                    : DecodeOptions::Transparency::drop),
      loses_color_(is_grey(recipe) && image.format != PixelFormat::grey),
      is_borrowed_(!is_yuv(image.format) && channels_in(image.format) == 3 && !loses_color_ &&
                   is_inside(x_, image.width) && is_inside(y_, image.height)),
      fill_(geometry.window_fill) {
  keep(1);
}

void SourceRows::keep(std::size_t rows) {
  if (is_borrowed_) return;
  held_.assign(rows + 1, -1);
  slots_.resize(held_.size() * 3 * width());
}

const std::uint8_t* SourceRows::row(std::int64_t y) {
  const int index = static_cast<int>(std::clamp<std::int64_t>(y, 0, y_.source - 1));
  if (is_borrowed_) return image_.pixels + (y_.start + index) * image_.stride + 3 * x_.start;
  const std::size_t slot = std::ranges::find(held_, index) - held_.begin();
  if (slot < held_.size()) return &slots_[slot * 3 * width()];
  next_slot_ = (next_slot_ + 1) % held_.size();
  held_[next_slot_] = index;
  std::uint8_t* to = &slots_[next_slot_ * 3 * width()];
  cut_window(y_.start + index, to);
  return to;
}

std::size_t SourceRows::readable_from(const std::uint8_t* row) const {
  if (!is_borrowed_) return slots_.data() + slots_.size() - row;
  return image_.pixels + (image_.height - 1) * image_.stride + 3 * image_.width - row;
}

void SourceRows::cut_window(int y, std::uint8_t* to) {
  const bool has_row = y >= 0 && y < image_.height;
  if (has_row && x_.start == 0 && width() == image_.width) return convert(y, to);
  std::fill_n(to, 3 * width(), fill_);
  const int left = std::max(x_.start, 0), right = std::min(x_.start + width(), image_.width);
  if (!has_row || left >= right) return;
  whole_row_.resize(3 * image_.width);
  convert(y, whole_row_.data());
  std::copy_n(&whole_row_[3 * left], 3 * (right - left), to + 3 * (left - x_.start));
}

void SourceRows::convert(int y, std::uint8_t* to) const {
  const std::uint8_t* from = image_.pixels + y * image_.stride;
  const std::size_t count = image_.width;
  if (is_yuv(image_.format)) {
    yuv_row_to_rgb(isa_, image_, y, to);
  } else if (channels_in(image_.format) == 4) {
    pixel_kernels(isa_).flatten(from, count, transparency_, to);
  } else if (channels_in(image_.format) == 3) {
    std::copy_n(from, 3 * count, to);
  } else {
    for (std::size_t x = 0; x < count; ++x) to[3 * x] = to[3 * x + 1] = to[3 * x + 2] = from[x];
  }
  if (loses_color_) make_grey({to, 3 * count}, is_blue_first(image_.format));
}

}  // namespace ferry
