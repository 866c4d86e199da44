// Windows and OS/2 bitmaps: 1 to 32 bits, palettes, bit fields and run lengths.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "image/decode/decoders.h"

namespace ferry {
namespace {

constexpr std::size_t file_header_size = 14;
constexpr std::size_t core_header_size = 12;  // OS/2's first, with 16-bit sizes.
constexpr std::size_t info_header_size = 40;

enum class Compression : std::uint32_t { none, runs8, runs4, fields, alpha_fields = 6 };

using Color = std::array<std::uint8_t, 3>;

struct Header {
  std::int64_t width = 0;
  std::int64_t height = 0;
  bool top_down = false;
  int bits = 0;
  Compression compression = Compression::none;
  std::array<std::uint32_t, 4> masks{};  ///< Of red, green, blue and alpha.
  std::array<Color, 256> palette{};      ///< Black past the file's own colours.
  Bytes pixels;

  bool has_runs() const {
    return compression == Compression::runs8 || compression == Compression::runs4;
  }
  int row_at(std::int64_t position) const {
    return static_cast<int>(top_down ? position : height - 1 - position);
  }
};

Bytes slice(Bytes bytes, std::size_t offset, std::size_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse_cut_off("BMP");
  return bytes.subspan(offset, size);
}

std::uint32_t number(Bytes bytes, std::size_t offset, std::size_t size) {
  std::uint32_t value = 0;
  const Bytes digits = slice(bytes, offset, size);
  for (std::size_t i = 0; i < size; ++i) value |= std::uint32_t{digits[i]} << 8 * i;
  return value;
}

void check_encoding(const Header& header) {
  const int bits = header.bits;
  bool known = false;
  switch (header.compression) {
    case Compression::none:
      known = bits == 24 || (bits <= 32 && std::has_single_bit(1U * bits));
      break;
    case Compression::runs8: known = bits == 8; break;
    case Compression::runs4: known = bits == 4; break;
    case Compression::fields:
    case Compression::alpha_fields: known = bits == 16 || bits == 24 || bits == 32; break;
  }
  if (!known) {
    refuse_damaged("BMP", fmt::format("{} bits a pixel with compression {}", bits,
                                      static_cast<std::uint32_t>(header.compression)));
  }
}

/// Reads the masks or the palette, and returns where they end.
std::size_t read_colors(Bytes file, std::size_t header_size, Header& header) {
  std::size_t end = file_header_size + header_size;
  if (header.compression == Compression::fields ||
      header.compression == Compression::alpha_fields) {
    // The masks follow the 40-byte header, whether or not a longer header counts them in.
    const bool has_alpha = header.compression == Compression::alpha_fields || header_size >= 56;
    const std::size_t start = file_header_size + info_header_size;
    const std::size_t count = has_alpha ? 4 : 3;
    for (std::size_t c = 0; c < count; ++c) header.masks[c] = number(file, start + 4 * c, 4);
    return std::max(end, start + 4 * count);
  }
  if (header.bits > 8) {
    header.masks = header.bits == 16 ? std::array{0x7c00U, 0x3e0U, 0x1fU, 0U}
                                     : std::array{0xff0000U, 0xff00U, 0xffU, 0U};
    return end;
  }
  const std::size_t entry_size = header_size == core_header_size ? 3 : 4;
  const std::size_t declared = header_size >= info_header_size ? number(file, 46, 4) : 0;
  const std::size_t pixel_offset = number(file, 10, 4);
  std::size_t count = std::size_t{1} << header.bits;
  if (declared != 0) count = std::min(count, declared);
  if (pixel_offset > end) count = std::min(count, (pixel_offset - end) / entry_size);
  for (std::size_t i = 0; i < count; ++i, end += entry_size) {
    const Bytes entry = slice(file, end, entry_size);
    header.palette[i] = {entry[2], entry[1], entry[0]};
  }
  return end;
}

Header read_bmp_header(Bytes file) {
  Header header;
  const std::size_t size = number(file, file_header_size, 4);
  if (size == core_header_size) {
    header.width = number(file, 18, 2);
    header.height = number(file, 20, 2);
    header.bits = static_cast<int>(number(file, 24, 2));
  } else if (size >= 16 && size <= 124) {
    header.width = static_cast<std::int32_t>(number(file, 18, 4));
    header.height = static_cast<std::int32_t>(number(file, 22, 4));
    header.bits = static_cast<int>(number(file, 28, 2));
    if (size >= 20) header.compression = Compression{number(file, 30, 4)};
  } else {
    refuse_damaged("BMP", fmt::format("a header of {} bytes", size));
  }
  header.top_down = header.height < 0;
  header.height = std::abs(header.height);
  check_image_size(header.width, header.height);
  check_encoding(header);

  // Some writers leave the offset at zero, or forget the palette in it.
  const std::size_t offset =
      std::max<std::size_t>(number(file, 10, 4), read_colors(file, size, header));
  if (offset >= file.size()) refuse_cut_off("BMP");
  header.pixels = file.subspan(offset);
  return header;
}

unsigned index_at(Bytes indices, std::size_t position, int bits) {
  const std::size_t bit = position * bits;
  return indices[bit / 8] >> (8 - bits - bit % 8) & ((1U << bits) - 1);
}

std::uint8_t field_of(std::uint32_t pixel, std::uint32_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  const std::uint64_t value = (pixel & mask) >> shift;
  return mask >> shift == 255 ? value : value * 255 / (mask >> shift);
}

void unpack_row(const Header& header, Bytes from, int channels, std::uint8_t* to) {
  const bool is_plain = header.bits >= 24 && header.compression == Compression::none;
  const std::size_t pixel_size = header.bits / 8;
  for (std::int64_t x = 0; x < header.width; ++x, to += channels) {
    if (is_plain) {
      std::reverse_copy(&from[x * pixel_size], &from[x * pixel_size] + 3, to);
    } else if (header.bits <= 8) {
      std::memcpy(to, header.palette[index_at(from, x, header.bits)].data(), 3);
    } else {
      const std::uint32_t pixel = number(from, x * pixel_size, pixel_size);
      for (int c = 0; c < channels; ++c) to[c] = field_of(pixel, header.masks[c]);
    }
  }
}

/// Many writers declare alpha and leave it all zero. Viewers show those images as opaque.
void fix_blank_alpha(StoredImage& image) {
  const std::span pixels(image.row(0), std::size_t{4} * image.width() * image.height());
  for (std::size_t i = 3; i < pixels.size(); i += 4) {
    if (pixels[i] != 0) return;
  }
  for (std::size_t i = 3; i < pixels.size(); i += 4) pixels[i] = 255;
}

void read_rows(const Header& header, StoredImage& image) {
  const std::size_t row_size = (header.width * header.bits + 7) / 8;
  const std::size_t stride = (row_size + 3) / 4 * 4;
  if (stride * (header.height - 1) + row_size > header.pixels.size()) refuse_cut_off("BMP");
  for (int y = 0; y < image.height(); ++y) {
    unpack_row(header, header.pixels.subspan(header.row_at(y) * stride, row_size), image.channels(),
               image.row(y));
  }
  if (image.channels() == 4) fix_blank_alpha(image);
}

void read_runs(const Header& header, StoredImage& image) {
  // Two bytes paint at most 255 pixels. A small image may skip more than that.
  const std::int64_t area = header.width * header.height;
  if (area > (1 << 20) + 128 * std::ssize(header.pixels)) refuse_cut_off("BMP");
  std::vector<std::uint8_t> indices(area);

  enum Escape { end_of_row, end_of_image, move };
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::size_t offset = 0;
  const auto take = [&](std::size_t size) {
    offset += size;
    return slice(header.pixels, offset - size, size);
  };
  const auto paint = [&](unsigned index) {
    if (x < header.width) indices[y * header.width + x++] = index;
  };
  while (y * header.width + x < area) {
    const Bytes code = take(2);
    if (code[0] > 0) {
      for (int i = 0; i < code[0]; ++i)
        paint(index_at(code.last(1), i % (8 / header.bits), header.bits));
    } else if (code[1] == end_of_row) {
      x = 0;
      ++y;
    } else if (code[1] == end_of_image) {
      break;
    } else if (code[1] == move) {
      const Bytes distance = take(2);
      x = std::min(x + distance[0], header.width);
      y += distance[1];
    } else {
      const Bytes literal = take((code[1] * header.bits + 15) / 16 * 2);
      for (int i = 0; i < code[1]; ++i) paint(index_at(literal, i, header.bits));
    }
  }

  for (int row = 0; row < image.height(); ++row) {
    std::uint8_t* to = image.row(row);
    for (const auto index :
         Bytes(indices).subspan(header.row_at(row) * header.width, header.width)) {
      to = std::ranges::copy(header.palette[index], to).out;
    }
  }
}

}  // namespace

StoredImage decode_bmp(Bytes file, Extent extent) {
  const Header header = read_bmp_header(file);
  StoredImage image(header.width, header.height, /*has_alpha=*/header.masks[3] != 0, file);
  if (extent == Extent::header) return image;
  if (header.has_runs()) {
    read_runs(header, image);
  } else {
    read_rows(header, image);
  }
  return image;
}

}  // namespace ferry
