#include "formats/unicode.h"

#include <utf8.h>

#include <algorithm>

#include "base/error.h"
#include "formats/lookalike.h"
#include "os/file.h"

namespace ferry {
namespace {

/// A text up to its first fault.
struct Decoded {
  std::string text;
  bool is_whole = false;
};

Decoded from_utf8(Bytes bytes) {
  const auto fault = utf8::find_invalid(bytes.begin(), bytes.end());
  return {{bytes.begin(), fault}, fault == bytes.end()};
}

Decoded from_utf16(Bytes bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2, 0);
  for (std::size_t i = 0; i < units.size(); ++i) {
    units[i] = bytes[2 * i + (big_endian ? 0 : 1)] << 8 | bytes[2 * i + (big_endian ? 1 : 0)];
  }
  Decoded decoded;
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(decoded.text));
    decoded.is_whole = bytes.size() % 2 == 0;
  } catch (const utf8::exception&) {
    decoded.is_whole = false;
  }
  return decoded;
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

std::string read_text(const std::filesystem::path& path, bool keeps_faults) {
  const std::vector<std::uint8_t> bytes = read_file(path, std::size_t{64} << 20);
  if (bytes.empty()) return {};
  if (const auto phrase = lookalike(bytes)) refuse("{}: {}", path.string(), *phrase);

  const bool big_endian = as_text(bytes).starts_with("\xfe\xff");
  const bool is_utf16 = big_endian || as_text(bytes).starts_with("\xff\xfe");
  auto [text, is_whole] = is_utf16       ? from_utf16(bytes, big_endian)
                          : keeps_faults ? Decoded{std::string(as_text(bytes)), true}
                                         : from_utf8(bytes);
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

}  // namespace

std::string read_text_file(const std::filesystem::path& path) { return read_text(path, false); }

std::string read_lines_of_texts(const std::filesystem::path& path) { return read_text(path, true); }

std::string as_valid_utf8(std::string_view text) { return utf8::replace_invalid(text); }

std::u32string code_points(std::string_view text) { return utf8::utf8to32(as_valid_utf8(text)); }

std::string utf8_of(char32_t letter) { return utf8::utf32to8(std::u32string(1, letter)); }

}  // namespace ferry
