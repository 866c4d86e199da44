// Files of class names, as people have them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

struct LabelFile {
  std::vector<std::string> names;
  std::vector<std::string> synsets;  ///< Each one's WordNet id, if the file has those.
};

LabelFile parse_labels(std::string_view text, bool is_named_as_yaml = false);
LabelFile read_label_file(const std::filesystem::path& path);

bool is_structure_of_names(std::string_view text);  ///< In JSON or YAML.
bool is_numbered_list(std::string_view text);

/// The names of lines such as "2 bird", "bird 2", "0: cat" or "0,cat", by their numbers. Nothing if
/// the digits are part of the names. Refuses lines that can be read in two ways.
std::optional<std::vector<std::string>> names_in_numbered_lines(std::vector<std::string> lines);

/// The names that a model with no recipe keeps under the metadata key `ferry.labels`.
std::vector<std::string> stored_labels_from_json(std::string_view text);

/// Without the space around it, of whatever kind.
std::string_view trimmed(std::string_view text);

}  // namespace ferry
