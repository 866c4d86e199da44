// Lists in which each name has its class's number before or after it.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "base/error.h"
#include "image/labels.h"

namespace ferry {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view digits = "0123456789";
constexpr std::string_view marks = ":,;=|\t";

struct Entry {
  std::size_t line = 0;
  std::size_t number = 0;
  std::string_view name;
  bool has_mark = false;   ///< More than a space sets the number apart.
  bool is_joined = false;  ///< As in "2.bird" or "2_bird", which may well be a name.
};

std::string_view unquoted(std::string_view name) {
  const bool has_quotes =
      name.size() > 1 && name.front() == name.back() && (name[0] == '"' || name[0] == '\'');
  return has_quotes ? name.substr(1, name.size() - 2) : name;
}

std::optional<Entry> entry_of(std::string_view line, bool is_number_first) {
  // A spreadsheet may quote the number too, or write it as 2.0.
  if (!is_number_first && line.ends_with(".0")) line.remove_suffix(2);
  for (const std::string_view opening : {"[", "(", "class ", "Class "}) {
    if (is_number_first && line.starts_with(opening)) line.remove_prefix(opening.size());
  }
  const bool is_quoted = is_number_first ? line.starts_with('"') : line.ends_with('"');
  if (is_quoted) line = line.substr(is_number_first, line.size() - 1);
  const std::size_t edge =
      is_number_first ? line.find_first_not_of(digits) : line.find_last_not_of(digits);
  if (edge == std::string_view::npos) return std::nullopt;
  const std::string_view number = is_number_first ? line.substr(0, edge) : line.substr(edge + 1);
  std::string_view rest = is_number_first ? line.substr(edge) : line.substr(0, edge + 1);
  const auto take = [&](std::string_view letters) {
    if (rest.empty() || letters.find(is_number_first ? rest.front() : rest.back()) == rest.npos) {
      return false;
    }
    rest = rest.substr(is_number_first, rest.size() - 1);
    return true;
  };
  Entry entry;
  if (is_number_first && rest.starts_with(".0")) rest.remove_prefix(2);
  if (is_quoted && !take("\"")) return std::nullopt;
  const auto take_spaces = [&] {
    const std::size_t before = rest.size();
    while (take(" ")) continue;
    return rest.size() < before;
  };
  bool has_space = take_spaces();
  entry.has_mark = take(marks);
  const bool has_stop = !entry.has_mark && take(is_number_first ? ".)]-_" : has_space ? "-" : "");
  has_space = take_spaces() || has_space;
  entry.is_joined = has_stop && !has_space;
  entry.name = unquoted(trimmed(rest));
  const auto error = std::from_chars(number.data(), number.data() + number.size(), entry.number).ec;
  if (error != std::errc() || entry.name.empty() || !(has_space || entry.has_mark || has_stop))
    return {};
  // "0 - 2" and "3-9" are ranges.
  if (has_stop &&
      digits.find(is_number_first ? entry.name.front() : entry.name.back()) != digits.npos)
    return {};
  return entry;
}

/// One way to read the lines: with every number in front, or every number behind.
class Reading {
 public:
  Reading(const Names& lines, bool is_number_first) {
    for (std::size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].empty() || lines[i].starts_with('#') || lines[i].starts_with("sep=")) continue;
      if (std::optional<Entry> entry = entry_of(lines[i], is_number_first)) {
        entry->line = i + 1;
        entries_.push_back(*entry);
      } else if (!entries_.empty() || has_header_ || !is_header(lines[i])) {
        other_lines_.push_back(i + 1);
      } else {
        has_header_ = true;
        has_more_columns_ = std::ranges::count_if(lines[i], is_mark) > 1;
      }
    }
    is_shuffled_ = !std::ranges::is_sorted(entries_, {}, &Entry::number);
    std::ranges::stable_sort(entries_, {}, &Entry::number);
  }

  /// The digits of "grade 1" and "grade 2", or of "30 zone" and "50 limit", are part of the names.
  bool is_numbered() const {
    std::set<std::string_view> names;
    for (const Entry& entry : entries_) names.insert(entry.name);
    if (entries_.size() <= other_lines_.size() || (names.size() == 1 && entries_.size() > 1))
      return false;
    // To take these lines in their own order would give classes each other's names.
    if ((is_shuffled_ || !other_lines_.empty()) && first_number() == 0 && !is_sparse()) return true;
    if (2 * names.size() <= entries_.size() || std::ranges::any_of(entries_, &Entry::is_joined))
      return false;
    if (std::ranges::all_of(entries_, &Entry::has_mark) && first_number() <= 1) return true;
    return other_lines_.empty() && first_number() <= 1 && !is_sparse() &&
           repeated() == entries_.end() && (entries_.size() > 1 || first_number() == 0);
  }

  std::size_t first_number() const { return entries_.front().number; }

  /// A class that the list skips, as COCO's do, is called by its number.
  Names names() const {
    check();
    Names names;
    for (const Entry& entry : entries_) {
      while (names.size() < entry.number) names.push_back(std::to_string(names.size()));
      names.emplace_back(entry.name);
    }
    return names;
  }

 private:
  static bool is_mark(char letter) { return marks.find(letter) != std::string_view::npos; }

  static bool is_header(std::string_view line) {
    std::string words(line);
    for (char& letter : words)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto mentions = [&](std::string_view word) { return words.find(word) != words.npos; };
    return std::ranges::any_of(line, is_mark) ||
           (mentions(" ") && (mentions("name") || mentions("label") || mentions("class")));
  }

  bool is_sparse() const { return entries_.back().number >= 2 * entries_.size(); }

  std::vector<Entry>::const_iterator repeated() const {
    return std::ranges::adjacent_find(entries_, {}, &Entry::number);
  }

  void check() const {
    if (!other_lines_.empty()) {
      refuse("line {} has no class number, and the others have; give it one, or remove it",
             other_lines_.front());
    }
    if (const auto twice = repeated(); twice != entries_.end()) {
      refuse("lines {} and {} are both class {}; give each class one line", twice[0].line,
             twice[1].line, twice->number);
    }
    if (has_more_columns_) {
      refuse("has more than two columns, so the names could be in several; keep numbers and names");
    }
    if (first_number() != 0) {
      refuse(
          "can be read in two ways, since its numbers start at 1 and a model's classes at 0: "
          "\"{}\" may be class 0 or class 1; number the lines from 0, or add a line for class 0. "
          "If "
          "the digits are part of the names, write those as a JSON list",
          entries_.front().name);
    }
    if (is_sparse()) {
      refuse("line {} is class {}, but there are only {} names; give each class a line",
             entries_.back().line, entries_.back().number, entries_.size());
    }
  }

  std::vector<Entry> entries_;
  std::vector<std::size_t> other_lines_;
  bool is_shuffled_ = false;
  bool has_header_ = false;
  bool has_more_columns_ = false;
};

}  // namespace

std::optional<Names> names_in_numbered_lines(Names lines) {
  // Empty cells, and the comma after an entry of a dict.
  for (std::string& line : lines) line.erase(line.find_last_not_of(",;") + 1);
  const Reading in_front(lines, /*is_number_first=*/true);
  const Reading behind(lines, /*is_number_first=*/false);
  if (!in_front.is_numbered()) {
    return behind.is_numbered() ? std::optional(behind.names()) : std::nullopt;
  }
  if (!behind.is_numbered() || behind.first_number() != 0) return in_front.names();
  if (in_front.first_number() != 0) return behind.names();
  // In "0 class 0", both numbers agree.
  const auto agrees = [](const std::string& line) {
    const auto first = entry_of(line, /*is_number_first=*/true);
    const auto last = entry_of(line, /*is_number_first=*/false);
    return !first || !last || first->number == last->number;
  };
  if (std::ranges::all_of(lines, agrees)) return in_front.names();
  refuse(
      "can be read in two ways, since the class's number may be the first or the last on a line; "
      "write the names as a JSON list, in class order");
}

}  // namespace ferry
