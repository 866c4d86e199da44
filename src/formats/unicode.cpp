#include "formats/unicode.h"

#include <algorithm>
#include <array>
#include <locale>

#include "base/error.h"
#include "formats/lookalike.h"
#include "os/file.h"

namespace ferry {
namespace {

using Converter = std::codecvt<char16_t, char8_t, std::mbstate_t>;
using WideConverter = std::codecvt<char32_t, char8_t, std::mbstate_t>;

const WideConverter& wide() { return std::use_facet<WideConverter>(std::locale::classic()); }
const Converter& converter() { return std::use_facet<Converter>(std::locale::classic()); }

/// A text up to its first fault.
struct Decoded {
  std::string text;
  bool is_whole = false;
};

Decoded from_utf8(Bytes bytes) {
  std::mbstate_t state{};
  const auto* begin = reinterpret_cast<const char8_t*>(bytes.data());
  const std::size_t valid = converter().length(state, begin, begin + bytes.size(), bytes.size());
  return {std::string(as_text(bytes.first(valid))), valid == bytes.size()};
}

Decoded from_utf16(Bytes bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2, 0);
  for (std::size_t i = 0; i < units.size(); ++i) {
    units[i] = bytes[2 * i + (big_endian ? 0 : 1)] << 8 | bytes[2 * i + (big_endian ? 1 : 0)];
  }
  std::u8string text(3 * units.size(), 0);
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  converter().out(state, units.data(), units.data() + units.size(), read, text.data(),
                  text.data() + text.size(), written);
  return {{text.data(), written}, 2 * (read - units.data()) == std::ssize(bytes)};
}

std::string with_line_feeds(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    // Writing CR LF to a file in text mode on Windows doubles the CR.
    const std::string_view rest = text.substr(i);
    if (rest.starts_with("\r\n") || rest.starts_with("\r\r\n")) continue;
    result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  const std::vector<std::uint8_t> bytes = read_file(path, std::size_t{64} << 20);
  if (bytes.empty()) return {};
  if (const auto phrase = lookalike(bytes)) refuse("{}: {}", path.string(), *phrase);

  const bool big_endian = as_text(bytes).starts_with("\xfe\xff");
  const bool is_utf16 = big_endian || as_text(bytes).starts_with("\xff\xfe");
  auto [text, is_whole] = is_utf16 ? from_utf16(bytes, big_endian) : from_utf8(bytes);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  text = with_line_feeds(text);

  if (text.find('\0') != std::string::npos) {
    refuse(
        "{}: has zero bytes, so it is not text, or is UTF-32, or UTF-16 with no byte order mark; "
        "save it as UTF-8 text",
        path.string());
  }
  if (!is_whole) {
    refuse("{}: line {} is not valid {}; save the file as UTF-8", path.string(),
           std::ranges::count(text, '\n') + 1, is_utf16 ? "UTF-16" : "UTF-8");
  }
  return text;
}

std::string as_valid_utf8(std::string_view text) {
  std::string result;
  while (true) {
    const auto [valid, is_whole] = from_utf8(as_bytes(text));
    result += valid;
    if (is_whole) return result;
    result += "\xef\xbf\xbd";
    text.remove_prefix(valid.size() + 1);
  }
}

std::u32string code_points(std::string_view text) {
  const std::string valid = as_valid_utf8(text);
  const auto* begin = reinterpret_cast<const char8_t*>(valid.data());
  std::u32string letters(valid.size(), 0);
  std::mbstate_t state{};
  const char8_t* read = nullptr;
  char32_t* written = letters.data();
  wide().in(state, begin, begin + valid.size(), read, letters.data(),
            letters.data() + letters.size(), written);
  return {letters.data(), written};
}

std::string utf8_of(char32_t letter) {
  std::array<char8_t, 4> bytes{};
  std::mbstate_t state{};
  const char32_t* read = nullptr;
  char8_t* written = bytes.data();
  wide().out(state, &letter, &letter + 1, read, bytes.data(), bytes.data() + bytes.size(), written);
  return {bytes.data(), written};
}

}  // namespace ferry
