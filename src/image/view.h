// How the caller's pixels lie in memory.
#pragma once

#include "base/error.h"
#include "ferry/image.h"

namespace ferry {

inline int channels_in(PixelFormat format) {
  if (format == PixelFormat::grey) return 1;
  return format == PixelFormat::rgb || format == PixelFormat::bgr ? 3 : 4;
}

inline bool is_blue_first(PixelFormat format) {
  return format == PixelFormat::bgr || format == PixelFormat::bgra;
}

inline ImageView with_stride(ImageView image) {
  const std::size_t sample_size = image.deep_pixels != nullptr ? 2 : 1;
  const std::size_t row_size = sample_size * image.width * channels_in(image.format);
  if (image.pixels == nullptr && image.deep_pixels == nullptr) {
    refuse("the ImageView's pixels are a null pointer");
  }
  if (image.stride == 0) image.stride = row_size;
  if (image.stride < row_size || image.stride % sample_size != 0) {
    refuse("the ImageView's stride is {}, but a row of {} pixels takes {} bytes; give it in bytes",
           image.stride, image.width, row_size);
  }
  return image;
}

}  // namespace ferry
