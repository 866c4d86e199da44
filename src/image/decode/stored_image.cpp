#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "image/decode/decoders.h"
#include "image/deep.h"
#include "image/pixel_kernels.h"
#include "image/size_limits.h"

namespace ferry {
namespace {

/// `stored` gives the size.
template <typename Sample>
void turn_upright(std::vector<Sample>& samples, const Image& stored, int orientation) {
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const std::ptrdiff_t row_size = 3 * std::ptrdiff_t{stored.width};
  const Sample* corner = samples.data() + (from_right ? row_size - 3 : 0) +
                         (from_bottom ? row_size * (stored.height - 1) : 0);
  std::ptrdiff_t x_step = from_right ? -3 : 3;
  std::ptrdiff_t y_step = from_bottom ? -row_size : row_size;
  if (transposed) std::swap(x_step, y_step);
  const int width = transposed ? stored.height : stored.width;
  const int height = transposed ? stored.width : stored.height;
  std::vector<Sample> turned(samples.size());

  // A transposition goes in narrow columns, whose source rows stay in the cache.
  const int column_width = transposed ? 64 : width;
  for (int left = 0; left < width; left += column_width) {
    const int count = std::min(column_width, width - left);
    for (std::ptrdiff_t y = 0; y < height; ++y) {
      const Sample* from = corner + y * y_step + left * x_step;
      Sample* to = turned.data() + 3 * (y * width + left);
      for (int x = 0; x < count; ++x) std::memcpy(to + 3 * x, from + x * x_step, 3 * sizeof *to);
    }
  }
  samples = std::move(turned);
}

template <typename Sample>
Sample* grown_to_row(std::vector<Sample>& samples, std::size_t row_size, int y, int height) {
  const std::size_t end = row_size * (y + 1);
  if (end > samples.capacity()) samples.reserve(std::min(4 * end, row_size * height));
  if (end > samples.size()) samples.resize(end);
  return samples.data() + end - row_size;
}

}  // namespace

void check_image_size(std::int64_t width, std::int64_t height) {
  if (width <= 0 || height <= 0) {
    refuse("has a size of {}x{} pixels; expected at least 1x1", width, height);
  }
  if (std::max(width, height) > longest_image_side || width * height > most_pixels) {
    refuse(
        "has {}x{} pixels, past the limit of {} in all and {} a side; scale it down or cut it up",
        width, height, most_pixels, longest_image_side);
  }
}

void refuse_cut_off(std::string_view format) {
  refuse("is a {} file that is cut off before its last pixel; copy or download it again", format);
}

void refuse_damaged(std::string_view format, std::string_view reason) {
  refuse("is a damaged or unusual {} file ({}); copy it again, or save it anew from an editor",
         format, reason);
}

StoredImage::StoredImage(std::int64_t width, std::int64_t height, bool has_alpha, Bytes file,
                         bool is_deep)
    : channels_(has_alpha ? 4 : 3), is_deep_(is_deep) {
  check_image_size(width, height);
  image_.width = static_cast<int>(width);
  image_.height = static_cast<int>(height);
  // Few photos are compressed further than this, so most are allocated once.
  if (!is_deep)
    image_.pixels.reserve(std::min<std::size_t>(row_size() * height, 128 * file.size()));
}

std::uint8_t* StoredImage::row(int y) {
  return grown_to_row(image_.pixels, row_size(), y, height());
}

std::uint16_t* StoredImage::deep_row(int y) {
  return grown_to_row(image_.deep_pixels, row_size(), y, height());
}

Image StoredImage::finish(const DecodeOptions& options) && {
  if (is_deep_) {
    deep_row(height() - 1);
    ImageView view = image_;
    view.format = channels_ == 4 ? PixelFormat::rgba : PixelFormat::rgb;
    view.has_alpha = true;
    image_ = from_deep_pixels(view, options);
  } else if (row(height() - 1); channels_ == 4) {
    const std::size_t count = image_.pixels.size() / 4;
    pixel_kernels().flatten(image_.pixels.data(), count, options.transparency,
                            image_.pixels.data());
    image_.pixels.resize(3 * count);
  }
  const bool turns = options.orientation == DecodeOptions::Orientation::exif && orientation >= 2 &&
                     orientation <= 8;
  if (turns) {
    turn_upright(image_.pixels, image_, orientation);
    if (!image_.deep_pixels.empty()) turn_upright(image_.deep_pixels, image_, orientation);
    if (orientation >= 5) std::swap(image_.width, image_.height);
  }
  return std::move(image_);
}

}  // namespace ferry
