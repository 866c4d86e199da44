#include <png.h>

#include <memory>

#include "base/error.h"
#include "image/draw/draw.h"

namespace ferry {

void write_png(const std::filesystem::path& path, const Image& image, const OutputWriter& writer) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = PNG_FORMAT_RGB,
                .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  const auto file = std::make_unique_for_overwrite<std::uint8_t[]>(size);
  if (png_image_write_to_memory(&png, file.get(), &size, 0, image.pixels.data(), 0, nullptr) == 0) {
    fail("{}: cannot be written: {}", path.string(), static_cast<const char*>(png.message));
  }
  writer.write({{path, {Bytes(file.get(), size)}}});
}

}  // namespace ferry
