#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace ferry {

/// The order of a pixel's bytes. OpenCV's is `bgr`.
enum class PixelFormat { rgb, bgr, rgba, bgra, grey };

/// Somebody else's pixels, which must outlive the view. For a cv::Mat:
/// `ImageView{mat.data, mat.cols, mat.rows, PixelFormat::bgr, mat.step}`.
struct ImageView {
  const std::uint8_t* pixels = nullptr;
  int width = 0;
  int height = 0;
  PixelFormat format = PixelFormat::rgb;
  std::size_t stride = 0;  ///< Bytes from one row to the next; 0 if the rows have no gaps.
  bool has_alpha = false;  ///< Otherwise a fourth channel is ignored, as a camera's padding is.
  /// In place of `pixels`, for 16 bits a channel. The recipe's depth says how many are used.
  const std::uint16_t* deep_pixels = nullptr;
};

/// A decoded image: 8-bit RGB, row by row.
struct Image {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint16_t> deep_pixels;  ///< Also set for a 16-bit file, if a depth is given.

  operator ImageView() const {
    return {.pixels = pixels.data(),
            .width = width,
            .height = height,
            .deep_pixels = deep_pixels.empty() ? nullptr : deep_pixels.data()};
  }
};

/// How a file becomes pixels. The defaults give what a person sees.
struct DecodeOptions {
  enum class Orientation { exif, stored };
  enum class Transparency { white, black, drop };

  Orientation orientation = Orientation::exif;
  Transparency transparency = Transparency::white;  ///< The background, or `drop` to ignore alpha.
  /// How many bits of a 16-bit image are used. With 0, one that may have fewer is refused.
  int depth = 0;

  bool operator==(const DecodeOptions&) const = default;
};

/// Reads a JPEG, PNG, WebP, TIFF or BMP file, whatever its name ends in.
Image read_image(const std::filesystem::path& path, const DecodeOptions& options = {});

/// The same, from a file's bytes.
Image decode_image(std::span<const std::uint8_t> bytes, const DecodeOptions& options = {});

}  // namespace ferry
