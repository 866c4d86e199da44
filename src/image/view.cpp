#include "image/view.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "base/error.h"
#include "image/size_limits.h"

namespace ferry {
namespace {

using enum PixelFormat;

bool is_planar(PixelFormat format) { return is_yuv(format) && format != yuyv; }
bool is_deep(const ImageView& image) { return image.deep_pixels != nullptr || image.depth > 8; }
std::size_t half(std::size_t size) { return (size + 1) / 2; }

std::size_t row_bytes(const ImageView& image) {
  if (is_yuv(image.format)) return image.format == yuyv ? 4 * half(image.width) : image.width;
  return std::size_t{is_deep(image) ? 2U : 1U} * image.width * channels_in(image.format);
}

std::size_t chroma_row_bytes(const ImageView& image) {
  return half(image.width) * (image.format == i420 ? 1 : 2);
}

ImageView with_strides(ImageView image) {
  const auto check = [&](std::string_view name, std::size_t stride, std::size_t least) {
    if (stride >= least && stride <= SIZE_MAX / 4 / image.height &&
        (!is_deep(image) || stride % 2 == 0))
      return;
    refuse("the ImageView's {} is {}, but a row of {} pixels takes {} bytes; give it in bytes",
           name, stride, image.width, least);
  };
  if (image.stride == 0) image.stride = row_bytes(image);
  check("stride", image.stride, row_bytes(image));
  if (!is_planar(image.format)) return image;
  if (image.chroma_stride == 0)
    image.chroma_stride =
        image.format == i420 ? half(image.stride) : std::max(image.stride, chroma_row_bytes(image));
  check("chroma_stride", image.chroma_stride, chroma_row_bytes(image));
  return image;
}

struct NamedFormat {
  std::string_view name;
  PixelFormat format;
  int depth = 0;
};

constexpr auto formats = std::to_array<NamedFormat>({{"nv12", nv12},
                                                     {"nv21", nv21},
                                                     {"i420", i420},
                                                     {"yuv420p", i420},
                                                     {"yuyv", yuyv},
                                                     {"yuyv422", yuyv},
                                                     {"bgrx", bgra},
                                                     {"bgr0", bgra},
                                                     {"bgra", bgra},
                                                     {"rgbx", rgba},
                                                     {"rgb0", rgba},
                                                     {"rgba", rgba},
                                                     {"bgr24", bgr},
                                                     {"rgb24", rgb},
                                                     {"gray", grey},
                                                     {"gray10le", grey, 10},
                                                     {"gray12le", grey, 12},
                                                     {"gray14le", grey, 14},
                                                     {"gray16le", grey, 16}});
constexpr std::array<std::string_view, 4> matrices = {"bt601", "bt709", "bt601_full", "bt709_full"};

bool take_size(const std::string& word, ImageView& frame) {
  const char* end = word.data() + word.size();
  const auto width = std::from_chars(word.data(), end, frame.width);
  return width.ptr != end && *width.ptr == 'x' &&
         std::from_chars(width.ptr + 1, end, frame.height).ptr == end;
}

void check_matrix(const ImageView& image) {
  if (!is_yuv(image.format) || image.matrix != ColorMatrix::unstated) return;
  refuse(
      "a YUV frame needs its colour matrix: bt601 (OpenCV's, and most webcams'), bt709 (most HD "
      "video), bt601_full or bt709_full");
}

}  // namespace

std::size_t bytes_in(const ImageView& given) {
  const ImageView image = with_strides(given);
  if (!is_planar(image.format) || image.chroma != nullptr)
    return image.stride * (image.height - 1) + row_bytes(image);
  const std::size_t planes = image.format == i420 && image.second_chroma == nullptr ? 2 : 1;
  return image.stride * image.height + image.chroma_stride * (planes * half(image.height) - 1) +
         chroma_row_bytes(image);
}

ImageView checked_view(ImageView image) {
  if (image.pixels == nullptr && image.deep_pixels == nullptr)
    refuse("the ImageView's pixels are a null pointer");
  if (is_yuv(image.format) && image.deep_pixels != nullptr)
    refuse("a YUV frame must have 8 bits a sample");
  if (image.deep_pixels == nullptr && is_deep(image))
    refuse("the ImageView's depth is {}, so its pixels go in deep_pixels", image.depth);
  check_matrix(image);
  if (image.size != 0 && image.size < bytes_in(image)) {
    refuse("the frame's buffer has {} bytes, but {}x{} pixels in its format take {}", image.size,
           image.width, image.height, bytes_in(image));
  }
  image = with_strides(image);
  if (!is_planar(image.format)) return image;
  if (image.chroma == nullptr) image.chroma = image.pixels + image.stride * image.height;
  if (image.format == i420 && image.second_chroma == nullptr)
    image.second_chroma = image.chroma + image.chroma_stride * half(image.height);
  return image;
}

ImageView parse_frame_format(std::string_view words) {
  ImageView frame;
  const NamedFormat* named = formats.end();
  for (const auto part : std::views::split(words, ',')) {
    const std::string_view word(part.begin(), part.end());
    if (const auto* found = std::ranges::find(formats, word, &NamedFormat::name);
        found != formats.end()) {
      named = found;
    } else if (const auto* matrix = std::ranges::find(matrices, word); matrix != matrices.end()) {
      frame.matrix = static_cast<ColorMatrix>(matrix - matrices.begin() + 1);
    } else if (!take_size(std::string(word), frame)) {
      std::string known;
      for (const NamedFormat& each : formats) known.append(each.name).append(", ");
      refuse(
          "a frame cannot be \"{}\"; expected {}a size such as 1920x1080, or bt601, bt709, "
          "bt601_full or bt709_full",
          word, known);
    }
  }
  const auto [least, most] = std::minmax(frame.width, frame.height);
  if (named == formats.end() || least < 1 || most > longest_image_side ||
      std::int64_t{least} * most > most_pixels) {
    refuse(
        "the frames are \"{}\"; expected a format, and a size of up to {} pixels, as in "
        "nv12,1920x1080,bt709",
        words, most_pixels);
  }
  frame.format = named->format;
  frame.depth = named->depth;
  check_matrix(frame);
  return frame;
}

ImageView frame_in(Bytes bytes, ImageView format) {
  if (bytes.empty()) refuse("the frame's buffer is empty");
  format.size = bytes.size();
  if (!is_deep(format)) {
    format.pixels = bytes.data();
  } else if (reinterpret_cast<std::uintptr_t>(bytes.data()) % 2 == 0) {
    format.deep_pixels = reinterpret_cast<const std::uint16_t*>(bytes.data());
  } else {
    refuse("a frame of 16-bit samples must start at an even address");
  }
  return format;
}

}  // namespace ferry
