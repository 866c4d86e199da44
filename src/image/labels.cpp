#include "image/labels.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"
#include "base/unicode.h"
#include "ferry/recipe.h"

namespace ferry {
namespace {

/// Tells JSON, sound or not, from a first name such as "[PAD]".
bool is_meant_as_json(std::string_view text) {
  if (text.starts_with('{')) return true;
  if (!text.starts_with('[')) return false;
  const std::string_view rest = trimmed(text.substr(1));
  return rest.starts_with('"') || rest.starts_with('\'');
}

std::vector<std::string> parse_labels(std::string_view text) {
  if (trimmed(text).empty()) refuse("has no names; expected one class name a line");
  if (auto names = labels_from_json(trimmed(text))) return *names;
  if (is_meant_as_json(trimmed(text))) {
    refuse(
        "starts like JSON but is not valid JSON; expected [\"cat\", \"dog\"], {{\"0\": \"cat\", "
        "\"1\": \"dog\"}}, or one name a line");
  }

  std::vector<std::string> names;
  for (const auto line : std::views::split(text, '\n')) {
    names.emplace_back(trimmed({line.begin(), line.end()}));
  }
  while (names.back().empty()) names.pop_back();
  if (const auto blank = std::ranges::find(names, ""); blank != names.end()) {
    refuse(
        "line {} is blank, so the classes after it could be numbered in two ways; remove the line, "
        "or give that class a name",
        blank - names.begin() + 1);
  }
  return names;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  // With the no-break and ideographic spaces, the byte order mark that joining two files leaves,
  // and the end-of-file mark of DOS.
  constexpr auto spaces = std::to_array<std::string_view>(
      {" ", "\t", "\n", "\xc2\xa0", "\xe3\x80\x80", "\xef\xbb\xbf", "\x1a"});
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  return about(path.string(), [&] { return parse_labels(text); });
}

}  // namespace ferry
