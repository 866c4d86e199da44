#include "data/labelling.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "data/csv.h"
#include "data/label_table.h"
#include "formats/unicode.h"
#include "image/labels.h"
#include "model/pipeline/input_files.h"
#include "os/paths.h"

namespace ferry::verification {
namespace {

namespace fs = std::filesystem;

bool is_named_as_table(const fs::path& path) {
  const std::string extension = folded_case(path.extension().string());
  return extension == ".csv" || extension == ".tsv";
}

/// A list of class names has no image's name in it, and in a .csv file just one column, or one of
/// the classes' numbers beside it.
bool is_table(const fs::path& path) {
  const std::string text = read_text_file(path);
  if (is_structure_of_names(text)) return false;
  bool has_columns = false;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    const std::vector<CsvRow> rows = parse_csv(text, separator);
    std::size_t with_columns = 0;
    for (const CsvRow& row : rows) {
      if (row.cells.size() < 2) continue;
      ++with_columns;
      if (std::ranges::any_of(row.cells, is_named_as_image)) return true;
    }
    has_columns |= separator != ' ' && with_columns > 0.9 * rows.size();
  }
  return has_columns && is_named_as_table(path) && !is_numbered_list(text);
}

bool is_named_as_split(const std::string& folder) {
  static const std::set<std::string> splits = {"train",      "val",  "valid",
                                               "validation", "test", "calibration"};
  return splits.contains(folded_case(folder));
}

class Labeller {
 public:
  Labeller(std::vector<Sample>& samples, const ClassNames& classes,
           std::vector<std::string>& warnings)
      : classes_(classes), warnings_(warnings) {
    for (Sample& sample : samples) {
      if (!sample.is_image) continue;
      images_.push_back(&sample);
      paths_.push_back(sample.title);
    }
  }

  const std::vector<std::string>& names_taken() const { return names_taken_; }

  /// False if no table names any of the images.
  bool use_tables(const std::vector<std::string>& tables, bool are_asked_for) {
    if (tables.empty()) return false;
    const ImageIndex index(paths_);
    bool is_used = false;
    for (const std::string& table : tables) {
      const std::vector<LabelRow> rows = read_label_table(table, index, classes_);
      about(table, [&] { use_rows(rows); });
      is_used = is_used || !rows.empty();
      if (!rows.empty() || (images_.empty() && !are_asked_for)) continue;
      const std::string problem = fmt::format(
          "{}: gives none of the images a class; expected rows such as \"cat.jpg,tabby\"", table);
      if (are_asked_for) throw Error(problem);
      warnings_.push_back(problem);
    }
    return is_used;
  }

  /// By the folder that holds each image, or else by the one above that, and so on.
  void use_folders() {
    constexpr int most_levels = 3;
    std::vector<fs::path> folders;
    folders.reserve(paths_.size());
    for (const std::string& path : paths_)
      folders.push_back(absolute_path(path).lexically_normal());
    std::string first_name, stranger;
    for (int level = 0; level < most_levels; ++level) {
      std::vector<std::string> names;
      names.reserve(folders.size());
      for (fs::path& folder : folders)
        names.push_back((folder = folder.parent_path()).filename().string());
      const std::set<std::string> distinct(names.begin(), names.end());
      if (distinct.size() < 2 || std::ranges::all_of(distinct, is_named_as_split)) continue;
      if (first_name.empty()) first_name = *distinct.begin();
      const std::map<std::string, int> known = classes_of(distinct, /*may_be_numbers=*/true);
      const auto unknown =
          std::ranges::find_if(distinct, [&](auto& name) { return !known.contains(name); });
      if (unknown == distinct.end()) {
        for (std::size_t i = 0; i < names.size(); ++i) give(i, known.at(names[i]));
        return report_unlabelled();
      }
      const bool are_classes =
          2 * known.size() > distinct.size() || distinct.size() == classes_.count();
      if (are_classes && stranger.empty())
        stranger = folders[std::ranges::find(names, *unknown) - names.begin()].string();
    }
    if (!stranger.empty()) {
      refuse(
          "{}: the model has no class \"{}\"; {}. If the folders are no classes, put the images "
          "in one",
          stranger, fs::path(stranger).filename().string(), fix_for_unknown_name());
    }
    if (first_name.empty()) return;
    warnings_.push_back(fmt::format(
        "the images are taken as unlabelled: their folders, such as \"{}\", are not named for "
        "the model's classes; if they are classes, give the names in class order with --labels",
        first_name));
  }

  void report_unlabelled() {
    const auto lacks = [](const Sample* image) { return image->classes.empty(); };
    if (const auto count = std::ranges::count_if(images_, lacks); count > 0) {
      warnings_.push_back(fmt::format("{} of {} images have no clear label, such as {}", count,
                                      images_.size(),
                                      (*std::ranges::find_if(images_, lacks))->title));
    }
  }

 private:
  /// If the model has no class names and the counts match, numbers them as ImageFolder does.
  std::map<std::string, int> classes_of(const std::set<std::string>& names, bool may_be_numbers) {
    std::map<std::string, int> known;
    for (const std::string& name : names) {
      if (const auto found = classes_.find(name)) known[name] = *found;
    }
    const bool are_new = may_be_numbers ? known.size() < names.size() : known.empty();
    if (!are_new || classes_.has_names() || names.size() != classes_.count()) return known;
    known.clear();
    for (const std::string& name : names) known.emplace(name, static_cast<int>(known.size()));
    names_taken_.clear();
    std::ranges::transform(names, std::back_inserter(names_taken_), as_valid_utf8);
    return known;
  }

  std::string fix_for_unknown_name() const {
    if (!classes_.has_names())
      return "it has no names for them, so give those in class order with --labels";
    return fmt::format(
        "expected a name such as \"{}\", or a number, or give the data's names in class order with "
        "--labels",
        classes_.name(0));
  }

  void use_rows(const std::vector<LabelRow>& rows) {
    std::set<std::string> names;
    for (const LabelRow& row : rows) names.insert(row.label);
    const std::map<std::string, int> known = classes_of(names, /*may_be_numbers=*/false);
    for (const LabelRow& row : rows) {
      const auto found = known.find(row.label);
      if (found == known.end()) refuse_class(row);
      const std::vector<int>& earlier = images_[row.image]->classes;
      if (!earlier.empty() && earlier[0] != found->second) {
        refuse("line {}: another table gives {} another class; name the right table with --labels",
               row.line, paths_[row.image]);
      }
      give(row.image, found->second);
    }
  }

  [[noreturn]] void refuse_class(const LabelRow& row) const {
    if (whole_number(row.label)) {
      refuse("line {}: the class is {}, but the model's are numbered from 0 to {}", row.line,
             row.label, classes_.count() - 1);
    }
    refuse("line {}: the model has no class \"{}\"; {}", row.line, row.label,
           fix_for_unknown_name());
  }

  void give(std::size_t image, int index) {
    if (index != ClassNames::ambiguous) images_[image]->classes.assign(1, index);
  }

  const ClassNames& classes_;
  std::vector<std::string>& warnings_;
  std::vector<Sample*> images_;
  std::vector<std::string> paths_;
  std::vector<std::string> names_taken_;
};

}  // namespace

/// Where some have "label" in their names, the others are taken to be something else.
std::vector<std::string> tables_in(const std::vector<std::string>& folders) {
  std::vector<std::string> tables;
  for (const std::string& folder : folders) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
         entry.increment(error)) {
      const bool is_hidden = entry->path().filename().string().starts_with('.');
      if (!is_hidden && is_named_as_table(*entry) && entry->is_regular_file(error)) {
        tables.push_back(entry->path().string());
      }
    }
  }
  const auto is_other = [](const fs::path& table) {
    return folded_case(table.stem().string()).find("label") == std::string::npos;
  };
  if (!std::ranges::all_of(tables, is_other)) std::erase_if(tables, is_other);
  std::ranges::sort(tables);
  return tables;
}

LabelFiles sort_label_files(const std::vector<std::string>& paths) {
  LabelFiles files;
  for (const std::string& path : paths) {
    if (is_table(path)) {
      files.tables.push_back(path);
    } else if (files.names.empty()) {
      files.names = path;
    } else {
      refuse("{} and {} are both lists of class names; give one", files.names, path);
    }
  }
  return files;
}

std::vector<std::string> label_images(std::vector<Sample>& samples,
                                      const std::vector<std::string>& data,
                                      const std::vector<std::string>& tables,
                                      const ClassNames& classes,
                                      std::vector<std::string>& warnings) {
  Labeller labeller(samples, classes, warnings);
  if (labeller.use_tables(tables.empty() ? tables_in(data) : tables, !tables.empty())) {
    labeller.report_unlabelled();
  } else {
    labeller.use_folders();
  }
  return labeller.names_taken();
}

bool has_one_class_each(const std::vector<std::string>& data,
                        const std::vector<std::string>& tables, const ClassNames& classes) {
  std::vector<Sample> images;
  std::vector<std::string> warnings;
  try {
    for (const InputFile& file : list_inputs(data)) {
      if (file.kind == InputFile::Kind::image)
        images.push_back({.title = file.path, .is_image = true});
    }
    label_images(images, data, tables, classes, warnings);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    return false;
  }
  const auto labelled =
      std::ranges::count_if(images, [](auto& each) { return !each.classes.empty(); });
  return 2 * labelled > std::ssize(images);
}

}  // namespace ferry::verification
