#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "image/decode/decoders.h"
#include "image/pixel_kernels.h"
#include "image/size_limits.h"

namespace ferry {
namespace {

Image upright(const Image& stored, int orientation) {
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const std::ptrdiff_t row_size = 3 * std::ptrdiff_t{stored.width};
  const std::uint8_t* corner = stored.pixels.data() + (from_right ? row_size - 3 : 0) +
                               (from_bottom ? row_size * (stored.height - 1) : 0);
  std::ptrdiff_t x_step = from_right ? -3 : 3;
  std::ptrdiff_t y_step = from_bottom ? -row_size : row_size;
  Image image{stored.width, stored.height, std::vector<std::uint8_t>(stored.pixels.size())};
  if (transposed) {
    std::swap(x_step, y_step);
    std::swap(image.width, image.height);
  }

  // A transposition goes in narrow columns, whose source rows stay in the cache.
  const int column_width = transposed ? 64 : image.width;
  for (int left = 0; left < image.width; left += column_width) {
    const int count = std::min(column_width, image.width - left);
    for (std::ptrdiff_t y = 0; y < image.height; ++y) {
      const std::uint8_t* from = corner + y * y_step + left * x_step;
      std::uint8_t* to = image.pixels.data() + 3 * (y * image.width + left);
      for (int x = 0; x < count; ++x) std::memcpy(to + 3 * x, from + x * x_step, 3);
    }
  }
  return image;
}

}  // namespace

void check_picture_size(std::int64_t width, std::int64_t height) {
  if (width <= 0 || height <= 0) {
    refuse("has a size of {}x{} pixels; expected at least 1x1", width, height);
  }
  if (std::max(width, height) > longest_picture_side || width * height > most_pixels) {
    refuse(
        "has {}x{} pixels, past the limit of {} in all and {} a side; scale it down or cut it up",
        width, height, most_pixels, longest_picture_side);
  }
}

void refuse_cut_off(std::string_view format) {
  refuse("is a {} file that is cut off before its last pixel; copy or download it again", format);
}

void refuse_damaged(std::string_view format, std::string_view reason) {
  refuse("is a damaged or unusual {} file ({}); copy it again, or save it anew from an editor",
         format, reason);
}

StoredPicture::StoredPicture(std::int64_t width, std::int64_t height, bool has_alpha, Bytes file)
    : channels_(has_alpha ? 4 : 3) {
  check_picture_size(width, height);
  image_.width = static_cast<int>(width);
  image_.height = static_cast<int>(height);
  // Few photos are compressed further than this, so most are allocated once.
  image_.pixels.reserve(std::min<std::size_t>(row_size() * height, 128 * file.size()));
}

std::uint8_t* StoredPicture::row(int y) {
  std::vector<std::uint8_t>& pixels = image_.pixels;
  const std::size_t end = row_size() * (y + 1);
  if (end > pixels.capacity()) pixels.reserve(std::min(4 * end, row_size() * height()));
  if (end > pixels.size()) pixels.resize(end);
  return pixels.data() + end - row_size();
}

Image StoredPicture::finish(const DecodeOptions& options) && {
  row(height() - 1);
  if (channels_ == 4) {
    const std::size_t count = image_.pixels.size() / 4;
    pixel_kernels().flatten(image_.pixels.data(), count, options.transparency,
                            image_.pixels.data());
    image_.pixels.resize(3 * count);
  }
  const bool turns = options.orientation == DecodeOptions::Orientation::exif && orientation >= 2 &&
                     orientation <= 8;
  return turns ? upright(image_, orientation) : std::move(image_);
}

}  // namespace ferry
