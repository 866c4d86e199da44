#include "data/csv.h"

#include <algorithm>
#include <optional>

#include "image/labels.h"

namespace ferry::verification {
namespace {

/// Takes a quoted cell off the front of the text, if one is there and ends where a cell may.
std::optional<std::string> take_quoted(std::string_view& text, char separator) {
  const std::size_t start = text.find_first_not_of(' ');
  if (start == std::string_view::npos || (text[start] != '"' && text[start] != '\'')) return {};
  const char quote = text[start];
  std::string cell;
  for (std::size_t i = start + 1; i < text.size(); ++i) {
    if (text[i] == '\n' && quote == '\'') return {};
    const bool is_doubled = text[i] == quote && text.substr(i + 1).starts_with(quote);
    if (text[i] != quote || is_doubled) {
      cell += text[i];
      i += is_doubled ? 1 : 0;
      continue;
    }
    std::string_view rest = text.substr(i + 1);
    while (separator != ' ' && rest.starts_with(' ')) rest.remove_prefix(1);
    if (!rest.empty() && rest[0] != separator && rest[0] != '\n') return {};
    text = rest;
    return cell;
  }
  return {};
}

std::string take_cell(std::string_view& text, char separator) {
  if (const auto quoted = take_quoted(text, separator)) return std::string(trimmed(*quoted));
  const auto end = std::ranges::find_if(text, [&](char c) { return c == separator || c == '\n'; });
  const std::string_view cell(text.begin(), end);
  text.remove_prefix(cell.size());
  return std::string(trimmed(cell));
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, char separator) {
  std::vector<CsvRow> rows;
  for (std::size_t line = 1; !text.empty();) {
    const std::string_view before = text;
    CsvRow row{.line = line};
    for (bool goes_on = true; goes_on;) {
      std::string cell = take_cell(text, separator);
      if (separator != ' ' || !cell.empty()) row.cells.push_back(std::move(cell));
      goes_on = text.starts_with(separator);
      if (!text.empty()) text.remove_prefix(1);
    }
    line += std::ranges::count(before.substr(0, before.size() - text.size()), '\n');
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace ferry::verification
