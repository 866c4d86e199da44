// How the caller's pixels lie in memory.
#pragma once

#include <string_view>

#include "ferry/image.h"
#include "os/file.h"

namespace ferry {

inline int channels_in(PixelFormat format) {
  if (format == PixelFormat::grey) return 1;
  return format == PixelFormat::rgb || format == PixelFormat::bgr ? 3 : 4;
}

inline bool is_blue_first(PixelFormat format) {
  return format == PixelFormat::bgr || format == PixelFormat::bgra;
}

inline bool is_yuv(PixelFormat format) { return format >= PixelFormat::nv12; }

/// With its strides and its planes filled in. Refuses a view that cannot be read as it says.
ImageView checked_view(ImageView image);

/// The bytes from its first pixel to its last, in the planes that follow one another.
std::size_t bytes_in(const ImageView& image);

/// A frame with no pixels yet, from words such as "nv12,1920x1080,bt709" or "gray12le,640x480".
/// ffmpeg's names for formats will do.
ImageView parse_frame_format(std::string_view words);

/// That frame, in these bytes.
ImageView frame_in(Bytes bytes, ImageView format);

}  // namespace ferry
