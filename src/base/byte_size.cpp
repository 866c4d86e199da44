#include "base/byte_size.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"

namespace ferry {

std::size_t parse_byte_size(const std::string& text) {
  double size = -1;
  const char* end = text.data() + text.size();
  std::string unit(std::from_chars(text.data(), end, size).ptr, end);
  std::erase(unit, ' ');
  for (char& letter : unit) letter = static_cast<char>(std::toupper(letter & 0xff));
  for (const char* name : {"B", "KB", "MB", "GB", "TB"}) {
    if (unit == name && size >= 0) return static_cast<std::size_t>(std::min(size, 1e18));
    size *= 1024;
  }
  refuse("\"{}\" is not a size; write it as in 500B, 1KB or 1.5GB", text);
}

std::string size_text(std::uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  if (size >= 1e6) return fmt::format("{:.1f} MB", size / 1e6);
  if (size >= 1e3) return fmt::format("{:.1f} kB", size / 1e3);
  return fmt::format("{} B", bytes);
}

}  // namespace ferry
