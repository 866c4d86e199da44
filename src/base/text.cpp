#include "base/text.h"

#include <fmt/format.h>

namespace ferry {

std::string printable(std::string_view text, bool keep_lines) {
  const auto byte_at = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const unsigned byte = byte_at(i);
    if (byte == 0xc2 && byte_at(i + 1) >= 0x80 && byte_at(i + 1) < 0xa0) {
      result += fmt::format("\\u{:04x}", byte_at(++i));  // The C1 controls, in UTF-8.
    } else if ((byte < 0x20 || byte == 0x7f) && !(keep_lines && byte == '\n')) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ferry
