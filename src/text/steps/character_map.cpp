// SentencePiece's normalizer: a double-array trie whose leaves point into a pool of replacements.
#include <utf8.h>

#include <cstring>
#include <optional>

#include "text/steps/letters.h"
#include "text/steps/steps.h"

namespace ferry::text {
namespace {

std::string from_base64(std::string_view text) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  unsigned held = 0, bits = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    held = held << 6 | digits.find(digit) % 64;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(held >> bits);
  }
  return bytes;
}

class CharacterMap {
 public:
  /// The trie's size in bytes, the trie, and then the replacements, each ending in a zero.
  explicit CharacterMap(const std::string& bytes) {
    std::uint32_t size = 0;
    bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
    if (bytes.size() < sizeof size || size > bytes.size() - sizeof size) refuse_damage();
    units_.resize(size / sizeof size);
    std::memcpy(units_.data(), &bytes[sizeof size], units_.size() * sizeof size);
    pool_ = bytes.substr(sizeof size + size);
  }

  /// A short grapheme is looked up whole, and otherwise its letters are, one by one.
  std::string operator()(std::string_view text) const {
    constexpr std::size_t longest_grapheme = 5;
    std::string result;
    utf8proc_int32_t state = 0;
    for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
      for (std::size_t last = start; (end = next_letter(text, last)) < text.size(); last = end) {
        if (utf8proc_grapheme_break_stateful(letter_at(text, last), letter_at(text, end), &state))
          break;
      }
      const std::string_view grapheme = text.substr(start, end - start);
      if (const auto whole = grapheme.size() <= longest_grapheme ? find(grapheme) : std::nullopt) {
        result += *whole;
        continue;
      }
      for (std::size_t at = start; at < end; at = next_letter(text, at)) {
        const std::string_view letter = text.substr(at, next_letter(text, at) - at);
        result += find(letter).value_or(letter);
      }
    }
    if (!utf8::is_valid(result)) refuse_damage();
    return result;
  }

 private:
  [[noreturn]] static void refuse_damage() { refuse("has a damaged precompiled_charsmap"); }

  std::uint32_t unit_at(std::size_t node) const {
    if (node >= units_.size()) refuse_damage();
    return units_[node];
  }

  /// The replacement for the shortest start of the key that has one.
  std::optional<std::string_view> find(std::string_view key) const {
    constexpr std::uint32_t label = 0x800000ff, has_leaf = 0x100, is_far = 0x200,
                            value = 0x7fffffff;
    const auto offset = [](std::uint32_t unit) {
      return unit >> 10 << ((unit & is_far) != 0 ? 8 : 0);
    };
    std::size_t node = offset(unit_at(0));
    for (const unsigned char byte : key) {
      const std::uint32_t unit = unit_at(node ^= byte);
      if (byte == 0 || (unit & label) != byte) break;
      node ^= offset(unit);
      if ((unit & has_leaf) == 0) continue;
      if ((unit_at(node) & value) > pool_.size()) refuse_damage();
      return pool_.c_str() + (unit_at(node) & value);
    }
    return std::nullopt;
  }

  std::vector<std::uint32_t> units_;
  std::string pool_;
};

}  // namespace

Normalizer make_character_map(std::string_view encoded) {
  return CharacterMap(from_base64(encoded));
}

}  // namespace ferry::text
