// Tells an image's format by its content.
#include <algorithm>
#include <array>
#include <new>
#include <string>

#include "base/error.h"
#include "formats/lookalike.h"
#include "image/decode/decode.h"
#include "image/decode/decoders.h"

namespace ferry {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  std::string_view signature;  ///< A question mark stands for any byte.
  StoredImage (*decode)(Bytes, Extent) = nullptr;
};

constexpr auto formats = std::to_array<Format>({
    {"JPEG", "\xff\xd8\xff", decode_jpeg},
    {"PNG", "\x89PNG", decode_png},
    {"WebP", "RIFF????WEBP", decode_webp},
    {"TIFF", "II*\0"sv, decode_tiff},
    {"TIFF", "MM\0*"sv, decode_tiff},
    {"TIFF", "II+\0"sv, decode_tiff},
    {"TIFF", "MM\0+"sv, decode_tiff},
    {"BMP", "BM?????????????\0\0\0"sv, decode_bmp},
    {"GIF", "GIF8"},
    {"AVIF", "????ftypavi"},
    {"AVIF", "????ftyp????????avif"},
    {"AVIF", "????ftyp????????????avif"},
    {"HEIC", "????ftyphe"},
    {"HEIC", "????ftypmif1"},
    {"HEIC", "????ftypmsf1"},
    {"MP4 or QuickTime video", "????ftyp"},
    {"JPEG XL", "\xff\x0a"},
    {"JPEG XL", "????JXL "},
    {"JPEG 2000", "????jP  "},
    {"Photoshop", "8BPS"},
    {"PDF", "%PDF"},
    {"SVG", "<svg"},
});

const Format* format_of(Bytes file) {
  const auto* found = std::ranges::find_if(formats, [&](const Format& format) {
    return std::ranges::equal(
        format.signature, as_text(file).substr(0, format.signature.size()),
        [](char wanted, char byte) { return wanted == '?' || wanted == byte; });
  });
  return found == formats.end() ? nullptr : found;
}

StoredImage decode_any(Bytes file, Extent extent) {
  constexpr std::string_view known = "JPEG, PNG, WebP, TIFF or BMP";
  if (const Format* format = format_of(file)) {
    if (format->decode != nullptr) return format->decode(file, extent);
    refuse("is in the {} format, which ferry does not read; convert it to {}", format->name, known);
  }
  if (const auto phrase = lookalike(file)) refuse("{}", *phrase);
  if (as_text(file).starts_with("\0\5\x16\7"sv)) {
    refuse("is the metadata that macOS keeps beside a file, not an image; delete it");
  }
  std::string start;
  for (const std::uint8_t byte : file.first(std::min<std::size_t>(file.size(), 12))) {
    start += byte >= 0x20 && byte < 0x7f ? std::string(1, byte) : fmt::format("\\x{:02x}", byte);
  }
  refuse("is not an image: it starts with \"{}\"; expected {}", start, known);
}

}  // namespace

bool is_image(Bytes start) {
  const Format* format = format_of(start);
  return format != nullptr && format->decode != nullptr;
}

ImageSize stored_size(Bytes file, std::string_view name) {
  const StoredImage image = about(name, [&] { return decode_any(file, Extent::header); });
  return {image.width(), image.height(), image.is_deep()};
}

Image decode_named_image(Bytes file, const DecodeOptions& options, std::string_view name) {
  try {
    return about(name, [&] { return decode_any(file, Extent::whole).finish(options); });
  } catch (const std::bad_alloc&) {
    run_out("{}: there is not enough memory to decode it", name);
  }
}

Image decode_bytes(Bytes bytes, const DecodeOptions& options) {
  return decode_named_image(bytes, options, "the image in memory");
}

Image decode_file(const std::filesystem::path& path, const DecodeOptions& options) {
  return decode_named_image(read_file(path, largest_image_file), options, path.string());
}

}  // namespace ferry
