#pragma once

#include <cstddef>
#include <string_view>

#include "ferry/image.h"
#include "image/size_limits.h"
#include "os/file.h"

namespace ferry {

/// Room for the most pixels, uncompressed, with four channels of 16 bits.
constexpr std::size_t largest_image_file = 8 * most_pixels + (1 << 24);

/// Whether a file starts as one that ferry decodes. Its first 32 bytes are enough to tell.
bool is_image(Bytes start);

struct ImageSize {
  int width = 0;
  int height = 0;
  bool is_deep = false;  ///< It has 16 bits a channel.
};

/// From the header alone, and so before it is turned upright.
ImageSize stored_size(Bytes file, std::string_view name);

Image decode_file(const std::filesystem::path& path, const DecodeOptions& options = {});
Image decode_bytes(Bytes bytes, const DecodeOptions& options = {});

/// With `name` standing for the image in errors.
Image decode_named_image(Bytes file, const DecodeOptions& options, std::string_view name);

}  // namespace ferry
