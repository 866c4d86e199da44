#include "data/label_table.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.h"
#include "data/csv.h"
#include "formats/unicode.h"
#include "model/pipeline/input_files.h"
#include "os/paths.h"

namespace ferry::verification {
namespace {

namespace fs = std::filesystem;
using Match = ImageIndex::Match;

constexpr std::size_t most_columns = 64;

fs::path with_slashes(std::string_view cell) {
  std::string path(cell);
  std::ranges::replace(path, '\\', '/');
  return fs::path(path).lexically_normal();
}

/// "c.jpg", "b/c.jpg" and "a/b/c.jpg"
std::vector<std::string> endings_of(const fs::path& path) {
  std::vector<std::string> endings;
  for (auto part = path.end(); part != path.begin();) {
    --part;
    if (part->has_root_directory() || *part == "..") break;
    std::string ending = folded_case(part->string());
    if (!endings.empty()) ending.append("/").append(endings.back());
    endings.push_back(std::move(ending));
  }
  return endings;
}

std::string_view cell_at(const CsvRow& row, std::size_t column) {
  return column < row.cells.size() ? std::string_view(row.cells[column]) : std::string_view();
}

/// A table as one separator divides it, with one column taken for the images.
struct Reading {
  struct Entry {
    CsvRow row;
    Match match;
  };

  std::vector<Entry> entries;
  std::vector<CsvRow> above;  ///< The rows before the first entry: titles and the header.
  std::vector<CsvRow> unmatched;
  std::size_t file_column = 0;
  std::size_t score = 0;
};

Reading best_reading(std::string_view text, const fs::path& folder, const ImageIndex& images) {
  Reading best;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    const std::vector<CsvRow> rows = parse_csv(text, separator);
    for (std::size_t column = 0; column < most_columns; ++column) {
      Reading reading{.file_column = column};
      std::set<std::size_t> seen;
      for (const CsvRow& row : rows) {
        if (row.cells.size() < 2 || cell_at(row, column).empty()) continue;
        const Match match = images.find(row.cells[column], folder);
        if (match.parts == 0) continue;
        // A row's number or its class may happen to be an image's name less its extension.
        if (seen.insert(match.image).second) reading.score += match.has_extension ? 2 : 1;
        reading.entries.push_back({row, match});
      }
      if (reading.score <= best.score) continue;
      const std::size_t first_line = reading.entries.front().row.line;
      std::ranges::copy_if(rows, std::back_inserter(reading.above),
                           [&](const CsvRow& row) { return row.line < first_line; });
      std::ranges::copy_if(rows, std::back_inserter(reading.unmatched), [&](const CsvRow& row) {
        const std::string_view cell = cell_at(row, column);
        return !cell.empty() && (row.line > first_line || is_named_as_image(cell)) &&
               images.find(cell, folder).parts == 0;
      });
      best = std::move(reading);
    }
  }
  return best;
}

bool is_headed_as_class(const Reading& reading, std::size_t column) {
  static constexpr auto words =
      std::to_array<std::string_view>({"label", "class", "categor", "target", "truth"});
  constexpr std::size_t most_rows_above = 8;
  for (std::size_t i = 0; i < std::min(reading.above.size(), most_rows_above); ++i) {
    const std::string heading = folded_case(cell_at(reading.above[i], column));
    const auto has = [&](std::string_view word) { return heading.find(word) != heading.npos; };
    const bool is_header = !cell_at(reading.above[i], reading.file_column).empty();
    if (is_header && std::ranges::any_of(words, has) && !has("pred")) return true;
  }
  return false;
}

/// The one that is headed as such, or else that holds the most classes.
std::size_t class_column(const Reading& reading, const ClassNames& classes) {
  struct Column {
    std::size_t index = 0;
    bool is_filled = false;
    bool is_headed = false;
    std::size_t known = 0;
    std::vector<std::optional<int>> classes;

    auto promise() const { return std::tuple(is_filled, is_headed, known); }
  };
  std::vector<Column> columns;
  for (std::size_t index = 0; index < most_columns; ++index) {
    if (index == reading.file_column) continue;
    Column& column = columns.emplace_back(index, false, is_headed_as_class(reading, index));
    for (const Reading::Entry& entry : reading.entries) {
      const std::string_view cell = cell_at(entry.row, index);
      if (cell.empty()) continue;
      column.is_filled = true;
      column.known += column.classes.emplace_back(classes.find(cell)).has_value();
    }
  }
  std::ranges::stable_sort(columns, std::greater(), &Column::promise);
  const auto agree = [](std::optional<int> a, std::optional<int> b) {
    return a == b || a == ClassNames::ambiguous || b == ClassNames::ambiguous;
  };
  if (columns[0].promise() == columns[1].promise() &&
      !std::ranges::equal(columns[0].classes, columns[1].classes, agree)) {
    refuse("columns {} and {} could both be the class; head the right one \"label\", and no other",
           columns[0].index + 1, columns[1].index + 1);
  }
  return columns[0].index;
}

/// A table may cover other folders too, whose images have the same names as ours.
std::vector<Reading::Entry> own_entries(const Reading& reading) {
  const bool any_is_whole =
      std::ranges::any_of(reading.entries, [](const auto& entry) { return entry.match.is_whole; });
  std::vector<Reading::Entry> entries = reading.entries;
  std::erase_if(entries, [&](const Reading::Entry& entry) {
    const Match& match = entry.match;
    return !match.is_whole && (match.is_ambiguous || (any_is_whole && match.parts == 1));
  });
  return entries;
}

void check_unambiguous(const CsvRow& row, const Match& match, std::size_t file_column) {
  if (!match.is_ambiguous) return;
  refuse("line {}: several images are named \"{}\"; put its folder in front", row.line,
         row.cells[file_column]);
}

std::vector<LabelRow> rows_of(const Reading& reading, const ClassNames& classes) {
  const std::size_t column = class_column(reading, classes);
  std::map<std::size_t, std::pair<LabelRow, std::size_t>> by_image;
  for (const auto& [row, match] : own_entries(reading)) {
    const std::string label(cell_at(row, column));
    const std::string& file = row.cells[reading.file_column];
    if (label.empty()) continue;
    check_unambiguous(row, match, reading.file_column);
    auto& [earlier, parts] = by_image[match.image];
    if (match.parts == parts && label != earlier.label &&
        (!classes.find(label) || classes.find(label) != classes.find(earlier.label))) {
      refuse("lines {} and {} give \"{}\" the classes \"{}\" and \"{}\"; remove the wrong one",
             earlier.line, row.line, file, earlier.label, label);
    }
    if (match.parts <= parts) continue;
    earlier = {row.line, match.image, label};
    parts = match.parts;
  }
  std::vector<LabelRow> rows;
  rows.reserve(by_image.size());
  for (auto& [image, found] : by_image) rows.push_back(std::move(found.first));
  std::ranges::sort(rows, {}, &LabelRow::line);
  return rows;
}

}  // namespace

ImageIndex::ImageIndex(const std::vector<std::string>& paths) {
  for (std::size_t image = 0; image < paths.size(); ++image) {
    const fs::path path = absolute_path(paths[image]).lexically_normal();
    if (!by_path_.emplace(path.string(), image).second) continue;
    for (const bool has_extension : {true, false}) {
      std::size_t parts = 0;
      for (std::string& ending :
           endings_of(has_extension ? path : fs::path(path).replace_extension())) {
        const Match match{.image = image, .parts = ++parts, .has_extension = has_extension};
        Match& found = by_ending_.emplace(std::move(ending), match).first->second;
        if (found.image != image) found.is_ambiguous = true;
      }
    }
  }
}

Match ImageIndex::find(std::string_view cell, const fs::path& folder) const {
  const fs::path path = with_slashes(cell);
  const std::vector<std::string> endings = endings_of(path);
  Match match;
  for (const std::string& ending : endings) {
    const auto found = by_ending_.find(ending);
    if (found == by_ending_.end()) break;
    match = found->second;
  }
  match.is_whole = match.parts == endings.size();
  if (!match.is_ambiguous) return match;
  if (const auto found = by_path_.find((folder / path).lexically_normal().string());
      found != by_path_.end()) {
    match.image = found->second;
    match.is_ambiguous = false;
  }
  return match;
}

ImageTable read_image_table(const fs::path& path, const ImageIndex& images) {
  const fs::path folder = absolute_path(path).parent_path();
  const Reading reading = best_reading(read_text_file(path), folder, images);
  const auto other_cells = [&](CsvRow row) {
    if (reading.file_column < row.cells.size())
      row.cells.erase(row.cells.begin() + static_cast<std::ptrdiff_t>(reading.file_column));
    return row.cells;
  };
  ImageTable table;
  for (const CsvRow& row : reading.above) {
    if (row.cells.size() > 1 && !is_named_as_image(cell_at(row, reading.file_column)))
      table.header = other_cells(row);
  }
  for (const Reading::Entry& entry : own_entries(reading)) {
    about(path.string(), [&] { check_unambiguous(entry.row, entry.match, reading.file_column); });
    table.rows.push_back({entry.row.line, entry.match.image, other_cells(entry.row)});
  }
  for (const CsvRow& row : reading.unmatched) {
    const std::string& name = row.cells[reading.file_column];
    if (std::error_code ignored; !exists(folder / with_slashes(name), ignored))
      table.absent.push_back({row.line, 0, {name}});
  }
  return table;
}

std::vector<LabelRow> read_label_table(const fs::path& path, const ImageIndex& images,
                                       const ClassNames& classes) {
  const Reading reading =
      best_reading(read_text_file(path), absolute_path(path).parent_path(), images);
  if (reading.entries.empty()) return {};
  return about(path.string(), [&] { return rows_of(reading, classes); });
}

}  // namespace ferry::verification
