// An EXIF block is laid out as a TIFF file: a header, then a directory of 12-byte entries.
#include "image/decode/decoders.h"

namespace ferry {

int exif_orientation(Bytes exif) {
  using namespace std::string_view_literals;
  constexpr std::uint32_t orientation_tag = 0x112;
  constexpr std::uint32_t short_type = 3;
  constexpr std::uint32_t long_type = 4;

  if (as_text(exif).starts_with("Exif\0\0"sv)) exif = exif.subspan(6);
  const bool big_endian = as_text(exif).starts_with("MM");
  if (!big_endian && !as_text(exif).starts_with("II")) return 1;

  // Past the end, every number is 0.
  const auto number = [&](std::uint64_t offset, int size) {
    std::uint32_t value = 0;
    if (offset + size > exif.size()) return value;
    for (int i = 0; i < size; ++i)
      value = value << 8 | exif[offset + (big_endian ? i : size - 1 - i)];
    return value;
  };

  const std::uint64_t directory = number(4, 4);
  const std::uint64_t end = directory + 2 + 12 * number(directory, 2);
  for (std::uint64_t entry = directory + 2; entry < end && entry < exif.size(); entry += 12) {
    const std::uint32_t type = number(entry + 2, 2);
    if (number(entry, 2) != orientation_tag || (type != short_type && type != long_type)) continue;
    const std::uint32_t value = number(entry + 8, type == short_type ? 2 : 4);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace ferry
