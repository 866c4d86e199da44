// Unicode, from utf8proc. Every text here is valid UTF-8.
#pragma once

#include <utf8proc.h>

#include <array>
#include <string>
#include <string_view>

namespace ferry::text {

using Letter = utf8proc_int32_t;

inline bool starts_letter(char byte) { return (byte & 0xc0) != 0x80; }

/// Where the letter after the one at `at` begins.
inline std::size_t next_letter(std::string_view text, std::size_t at) {
  ++at;
  while (at < text.size() && !starts_letter(text[at])) ++at;
  return at;
}

inline std::size_t previous_letter(std::string_view text, std::size_t at) {
  --at;
  while (at > 0 && !starts_letter(text[at])) --at;
  return at;
}

inline Letter letter_at(std::string_view text, std::size_t at) {
  Letter letter = 0;
  utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[at]),
                   static_cast<utf8proc_ssize_t>(text.size() - at), &letter);
  return letter;
}

inline void append(std::string& text, Letter letter) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(letter, bytes.data()));
}

inline bool is_in(Letter letter, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(letter);
  return category >= first && category <= last;
}

inline bool is_space(Letter letter) {
  return (letter >= '\t' && letter <= '\r') || letter == 0x85 ||
         is_in(letter, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

/// The part without the space at its start, or at its end.
inline std::string_view stripped(std::string_view text, bool at_start, bool at_end) {
  while (at_start && !text.empty() && is_space(letter_at(text, 0)))
    text.remove_prefix(next_letter(text, 0));
  while (at_end && !text.empty() && is_space(letter_at(text, previous_letter(text, text.size()))))
    text = text.substr(0, previous_letter(text, text.size()));
  return text;
}

}  // namespace ferry::text
