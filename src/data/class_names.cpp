#include "data/class_names.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "image/labels.h"

namespace ferry::verification {
namespace {

/// The lower case of a code point that takes two bytes in UTF-8.
unsigned small_letter(unsigned code) {
  const auto is_in = [&](unsigned first, unsigned last) { return code >= first && code <= last; };
  if ((is_in(0xc0, 0xde) && code != 0xd7) || is_in(0x391, 0x3ab) || is_in(0x410, 0x42f)) {
    return code + 0x20;
  }
  if (is_in(0x400, 0x40f)) return code + 0x50;
  if (is_in(0x100, 0x137) || is_in(0x14a, 0x177)) return code | 1;
  return is_in(0x139, 0x148) || is_in(0x179, 0x17e) ? code + code % 2 : code;
}

std::string key_of(std::string_view name) {
  std::string key;
  for (const char letter : folded_case(trimmed(name))) {
    const bool is_space = letter == '_' || letter == '-' || letter == ' ';
    if (!is_space || !key.ends_with(' ')) key += is_space ? ' ' : letter;
  }
  return key;
}

}  // namespace

ClassNames::ClassNames(std::vector<std::string> names, std::size_t count,
                       const std::vector<std::string>& synsets)
    : names_(std::move(names)), count_(count) {
  for (int i = 0; i < std::ssize(names_); ++i) {
    const auto add = [i](Index& index, const std::string& key) {
      if (int& found = index.emplace(key, i).first->second; found != i) found = ambiguous;
    };
    std::string_view name = names_[i];
    add(exact_, names_[i]);
    add(folded_, key_of(name));
    if (i < std::ssize(synsets)) add(synonyms_, synsets[i]);
    // A recipe's names may have the WordNet id in front: "n01440764 tench, Tinca tinca".
    if (name.size() > 10 && name[0] == 'n' && name[9] == ' ' && whole_number(name.substr(1, 8))) {
      add(synonyms_, std::string(name.substr(0, 9)));
      name.remove_prefix(10);
      add(synonyms_, key_of(name));
    }
    for (const auto part : std::views::split(name, ',')) {
      add(synonyms_, key_of({part.begin(), part.end()}));
    }
  }
}

std::optional<int> ClassNames::find(std::string_view text) const {
  if (const auto found = exact_.find(std::string(text)); found != exact_.end()) {
    return found->second;
  }
  const std::string key = key_of(text);
  for (const Index* index : {&folded_, &synonyms_}) {
    if (const auto found = index->find(key); found != index->end()) return found->second;
  }
  const std::optional<int> number = whole_number(text);
  return number && *number >= 0 && static_cast<std::size_t>(*number) < count_ ? number
                                                                              : std::nullopt;
}

std::string ClassNames::name(int index) const {
  return index < std::ssize(names_) ? names_[index] : std::to_string(index);
}

std::optional<int> whole_number(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('\'')) text.remove_prefix(1);
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  const std::string_view rest = text.substr(end - text.data());
  // "1,000" is a thousand to some and one to others.
  const bool is_zeros = rest.find_first_of(".,") == 0 && rest.size() != 4 &&
                        rest.find_first_not_of('0', 1) == std::string_view::npos;
  return rest.empty() || is_zeros ? std::optional(number) : std::nullopt;
}

std::string folded_case(std::string_view text) {
  std::string folded(text);
  for (std::size_t i = 0; i < folded.size(); ++i) {
    const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(folded[at]); };
    if (byte(i) >= 'A' && byte(i) <= 'Z') folded[i] += 'a' - 'A';
    if (byte(i) >> 5 != 0b110 || i + 1 == folded.size() || byte(i + 1) >> 6 != 0b10) continue;
    const unsigned code = small_letter((byte(i) & 0x1fU) << 6 | (byte(i + 1) & 0x3fU));
    folded[i] = static_cast<char>(0xc0 | code >> 6);
    folded[++i] = static_cast<char>(0x80 | (code & 0x3f));
  }
  return folded;
}

}  // namespace ferry::verification
