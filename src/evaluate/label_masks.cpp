#include "evaluate/label_masks.h"

#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <utility>

#include "base/error.h"
#include "os/paths.h"

namespace ferry::evaluation {
namespace {

namespace fs = std::filesystem;

/// The usual decoder would turn a palette's indices into colours.
class MaskReader {
 public:
  explicit MaskReader(Bytes bytes) : rest_(bytes) {
    png_set_read_fn(png_, this, [](png_structp png, png_bytep to, std::size_t count) {
      Bytes& rest = static_cast<MaskReader*>(png_get_io_ptr(png))->rest_;
      if (count > rest.size()) png_error(png, "");
      std::copy_n(rest.begin(), count, to);
      rest = rest.subspan(count);
    });
  }
  MaskReader(const MaskReader&) = delete;
  MaskReader& operator=(const MaskReader&) = delete;
  ~MaskReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// False if it is damaged, or larger.
  bool read(int width, int height) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;  // NOLINT(*-setjmp*, cert-err52-cpp)
    png_set_user_limits(png_, width, height);
    png_read_png(png_, info_, PNG_TRANSFORM_PACKING | PNG_TRANSFORM_STRIP_ALPHA, nullptr);
    return std::cmp_equal(png_get_image_width(png_, info_), width) &&
           std::cmp_equal(png_get_image_height(png_, info_), height);
  }

  std::uint16_t at(std::size_t x, std::size_t y) const {
    const std::size_t size = png_get_bit_depth(png_, info_) == 16 ? 2 : 1;
    const std::size_t channels = png_get_channels(png_, info_);
    const std::uint8_t* pixel = png_get_rows(png_, info_)[y] + x * channels * size;
    if (!std::equal(pixel + size, pixel + channels * size, pixel))
      refuse("is in colour; a mask holds each pixel's class as a grey level or a palette's index");
    return size == 2 ? pixel[0] << 8 | pixel[1] : pixel[0];
  }

 private:
  Bytes rest_;
  png_structp png_ = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp png, const char*) { png_longjmp(png, 1); },
      [](png_structp, const char*) {});
  png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

bool is_among_masks(const InputFile& file, const std::vector<std::string>& stated) {
  const auto holds_it = [&](const std::string& folder) {
    return real_path(file.path).string().starts_with((real_path(folder) / "").string());
  };
  const auto is_usual = [](const fs::path& part) {
    return std::ranges::count(mask_folders, part.string()) > 0;
  };
  const fs::path within = file.path.substr(file.name_start);
  return std::ranges::any_of(stated, holds_it) ||
         std::any_of(within.begin(), within.end(), is_usual);
}

std::vector<std::uint16_t> read_label_mask(const fs::path& path, int width, int height) {
  const std::vector<std::uint8_t> bytes = read_file(path);
  return about(path.string(), [&] {
    MaskReader reader(bytes);
    if (!reader.read(width, height))
      refuse("is not a whole PNG of its image's size, {}x{}", width, height);
    std::vector<std::uint16_t> classes(static_cast<std::size_t>(width) * height);
    for (std::size_t i = 0; i < classes.size(); ++i) classes[i] = reader.at(i % width, i / width);
    return classes;
  });
}

}  // namespace ferry::evaluation
