// One decoder for each format. Their errors are phrases that follow the file's name.
#pragma once

#include <cstdint>
#include <string_view>

#include "ferry/image.h"
#include "os/file.h"

namespace ferry {

/// An image's pixels as its file stores them, which grow as the decoder reaches each row, so that
/// a header cannot claim memory that its file does not fill.
class StoredImage {
 public:
  /// Refuses a size that is empty or past the limits.
  StoredImage(std::int64_t width, std::int64_t height, bool has_alpha, Bytes file,
              bool is_deep = false);

  int width() const { return image_.width; }
  int height() const { return image_.height; }
  int channels() const { return channels_; }  ///< RGB, or RGBA that is not premultiplied.
  bool is_deep() const { return is_deep_; }   ///< It has 16 bits a channel.

  /// Zeros at first. The pointer holds until a later row is asked for.
  std::uint8_t* row(int y);
  std::uint16_t* deep_row(int y);

  /// The RGB image that the options ask for.
  Image finish(const DecodeOptions& options) &&;

  int orientation = 1;  ///< As EXIF numbers them.

 private:
  std::size_t row_size() const { return static_cast<std::size_t>(image_.width) * channels_; }

  Image image_;
  int channels_;
  bool is_deep_;
};

/// How much of a file to read. The header gives the size, and no pixels.
enum class Extent { header, whole };

StoredImage decode_bmp(Bytes file, Extent extent);
StoredImage decode_jpeg(Bytes file, Extent extent);
StoredImage decode_png(Bytes file, Extent extent);
StoredImage decode_tiff(Bytes file, Extent extent);
StoredImage decode_webp(Bytes file, Extent extent);

/// The orientation in an EXIF block, from 1 to 8. A damaged block gives 1, as in viewers.
int exif_orientation(Bytes exif);

void check_image_size(std::int64_t width, std::int64_t height);
[[noreturn]] void refuse_cut_off(std::string_view format);
[[noreturn]] void refuse_damaged(std::string_view format, std::string_view reason);

/// CMYK to RGB for one channel, rounded as in Pillow.
inline std::uint8_t light_under_ink(int ink, int black) {
  return ((255 - ink) * (255 - black) + 127) / 255;
}

}  // namespace ferry
