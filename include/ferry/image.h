#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "ferry/detail/calls.h"
#include "ferry/detail/language.h"

namespace ferry {

/// The order of a pixel's bytes. OpenCV's is `bgr`.
enum class PixelFormat {
  rgb,
  bgr,
  rgba,
  bgra,
  grey,
  nv12,  ///< A plane of Y, and one of U and V in turn, at half the width and height.
  nv21,  ///< The same with V first.
  i420,  ///< Planes of Y, U and V, the last two at half the width and height.
  yuyv,  ///< Y, U, Y, V for each two pixels.
  bgrx = bgra,
};

/// How Y, U and V become colours. Y is from 16 to 235, unless the range is full.
enum class ColorMatrix { unstated, bt601, bt709, bt601_full, bt709_full };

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

  std::size_t size =
      0;  ///< Of the buffer, in bytes. If it is set, one that is too short is refused.
  ColorMatrix matrix = ColorMatrix::unstated;  ///< Required for YUV.
  int depth = 0;  ///< The bits that `deep_pixels` use, in place of the recipe's depth.
  const std::uint8_t* chroma = nullptr;         ///< The second plane, unless it follows the first.
  const std::uint8_t* second_chroma = nullptr;  ///< I420's V, unless it follows U.
  std::size_t chroma_stride = 0;                ///< By default `stride`, or half of it for I420.
};

/// A decoded image: 8-bit RGB, row by row.
struct Image {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint16_t> deep_pixels;  ///< Also set for a 16-bit file, if a depth is given.

  operator ImageView() const {
    ImageView view{pixels.data(), width, height};
    if (!deep_pixels.empty()) view.deep_pixels = deep_pixels.data();
    return view;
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

  FERRY_COMPARABLE(DecodeOptions);
};

namespace detail {

inline ferry_image image_of(const ImageView& view) {
  auto image = blank<ferry_image>();
  image.pixels = view.pixels;
  image.deep_pixels = view.deep_pixels;
  image.width = view.width;
  image.height = view.height;
  image.format = static_cast<std::int32_t>(view.format);
  image.has_alpha = view.has_alpha;
  image.stride = view.stride;
  image.size = view.size;
  image.matrix = static_cast<std::int32_t>(view.matrix);
  image.depth = view.depth;
  image.chroma = view.chroma;
  image.second_chroma = view.second_chroma;
  image.chroma_stride = view.chroma_stride;
  return image;
}

inline Image decode(const ferry_image& file, const DecodeOptions& options) {
  const auto recipe = make<ferry_recipe>(ferry_recipe_create);
  const auto set = [&](const char* field, auto value) {
    check(ferry_recipe_set_number(recipe.get(), field, static_cast<int>(value)));
  };
  set("decode.orientation", options.orientation);
  set("decode.transparency", options.transparency);
  set("decode.depth", options.depth);
  const auto image = make<ferry_image>(ferry_decode, &file, recipe.get());
  const std::ptrdiff_t size = std::ptrdiff_t{3} * image->width * image->height;
  const std::ptrdiff_t deep_size = image->deep_pixels != nullptr ? size : 0;
  return {image->width,
          image->height,
          {image->pixels, image->pixels + size},
          {image->deep_pixels, image->deep_pixels + deep_size}};
}

}  // namespace detail

/// Reads a JPEG, PNG, WebP, TIFF or BMP file, whatever its name ends in.
inline Image read_image(const std::filesystem::path& path, const DecodeOptions& options = {}) {
  const std::string name = detail::to_utf8(path);
  auto file = detail::blank<ferry_image>();
  file.path = name.c_str();
  return detail::decode(file, options);
}

/// The same, from a file's bytes.
inline Image decode_image(Span<const std::uint8_t> bytes, const DecodeOptions& options = {}) {
  const std::uint8_t nothing = 0;
  auto file = detail::blank<ferry_image>();
  file.encoded = bytes.empty() ? &nothing : bytes.data();
  file.encoded_size = bytes.size();
  return detail::decode(file, options);
}

}  // namespace ferry
