#include "image/labels.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "base/error.h"
#include "ferry/recipe.h"
#include "formats/unicode.h"
#include "image/strict_json.h"
#include "image/yaml.h"

namespace ferry {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

std::optional<std::size_t> number_in(const Json& value) {
  const std::string digits = value.is_string() ? value.get<std::string>() : value.dump();
  const char* end = digits.data() + digits.size();
  std::size_t number = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  return stop == end && error == std::errc() ? std::optional(number) : std::nullopt;
}

/// Takes {"0": "cat"}, as in Hugging Face's id2label; {"cat": 0}, as in class_to_idx; or
/// {"0": ["n01440764", "tench"]}, as in Keras.
Names names_in_object(const Json& object) {
  Json list(object.size(), nullptr);
  for (const auto& [key, value] : object.items()) {
    const bool name_first = value.is_number() || (!number_in(key) && number_in(value));
    const std::size_t number = number_in(name_first ? value : Json(key)).value_or(list.size());
    if (number >= list.size() || !list[number].is_null()) {
      refuse("has the entry {}: {}; expected each class number from 0 to {} once, with its name",
             excerpt(key), excerpt(value), list.size() - 1);
    }
    list[number] = name_first ? Json(key) : value;
    if (value.is_array() && value.size() == 2) {
      const Names pair = names_in_list(value);
      list[number] = pair[0] + " " + pair[1];
    }
  }
  return names_in_list(list);
}

Names names_in_structure(const Json& whole) {
  const auto part_under = [&](const char* key) {
    return whole.contains(key) && whole[key].is_structured() ? &whole[key] : nullptr;
  };
  const Json* part = part_under("id2label");
  if (part == nullptr) part = part_under("names");
  const Json& json = part != nullptr ? *part : whole;
  if (json.empty()) refuse("has no names; expected one for each class");
  Names names = json.is_array() ? names_in_list(json) : names_in_object(json);
  if (part != nullptr && whole.contains("nc") && number_in(whole["nc"]) != names.size()) {
    refuse("has {} names, but its nc is {}; correct one of them", names.size(),
           excerpt(whole["nc"]));
  }
  return names;
}

/// Tells a list in brackets, sound or not, from a first name such as "[PAD]".
bool is_bracketed(std::string_view text) {
  if (text.starts_with('{')) return true;
  if (!text.starts_with('[')) return false;
  const std::string_view rest = trimmed(text.substr(1));
  return rest.starts_with('"') || rest.starts_with('\'');
}

bool has_yaml_names(std::string_view text) {
  return text.starts_with("names:") || text.find("\nnames:") != std::string_view::npos;
}

/// YAML also reads a list or a dict as Python prints it.
std::optional<Names> structured_names(std::string_view text, bool is_named_as_yaml) {
  const Json json = parse_strictly(trimmed(text), /*throw_on_syntax=*/false);
  if (json.is_structured()) return names_in_structure(json);
  const bool is_in_brackets = is_bracketed(trimmed(text));
  if (!is_in_brackets && !is_named_as_yaml && !has_yaml_names(text)) return std::nullopt;
  const Json yaml = about(is_in_brackets ? "is not valid JSON or YAML" : "is not valid YAML",
                          [&] { return parse_yaml(text); });
  if (yaml.contains("names") && !yaml["names"].is_structured()) {
    refuse("its names are {}; expected a list, as in names: [cat, dog]", excerpt(yaml["names"]));
  }
  return yaml.is_structured() ? std::optional(names_in_structure(yaml)) : std::nullopt;
}

Names lines_of(std::string_view text) {
  Names lines;
  for (const auto line : std::views::split(text, '\n')) {
    lines.emplace_back(trimmed({line.begin(), line.end()}));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

Names names_in_lines(std::string_view text) {
  Names lines = lines_of(text);
  if (lines.front() == "item {") {
    refuse(
        "is a TensorFlow label map, whose ids count from 1 in some models and from 0 in others; "
        "list the names one a line, from class 0");
  }
  if (auto names = names_in_numbered_lines(lines)) return *names;
  if (const auto blank = std::ranges::find(lines, ""); blank != lines.end()) {
    refuse(
        "line {} is blank, so the classes after it could be numbered in two ways; remove the line, "
        "or give that class a name",
        blank - lines.begin() + 1);
  }
  return lines;
}

/// ImageNet's lists put the WordNet id in front: "n01440764 tench, Tinca tinca".
LabelFile with_synsets_apart(Names names) {
  constexpr std::size_t id_size = 9;
  const auto has_id = [](const std::string& name) {
    return name.size() > id_size + 1 && name[0] == 'n' && number_in(name.substr(1, id_size - 1)) &&
           std::string_view(" \t,:").find(name[id_size]) != std::string_view::npos;
  };
  LabelFile file{std::move(names)};
  // TensorFlow's lists begin with a background, which has no id.
  if (file.names.size() < 2 || !std::all_of(file.names.begin() + 1, file.names.end(), has_id)) {
    return file;
  }
  for (std::string& name : file.names) {
    file.synsets.push_back(has_id(name) ? name.substr(0, id_size) : "");
    if (has_id(name)) name = std::string(trimmed(std::string_view(name).substr(id_size + 1)));
  }
  return file;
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

LabelFile parse_labels(std::string_view text, bool is_named_as_yaml) {
  if (trimmed(text).empty()) refuse("has no names; expected one class name a line");
  auto names = structured_names(text, is_named_as_yaml);
  return with_synsets_apart(names ? std::move(*names) : names_in_lines(text));
}

LabelFile read_label_file(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  const bool is_named_as_yaml = path.extension() == ".yaml" || path.extension() == ".yml";
  return about(path.string(), [&] { return parse_labels(text, is_named_as_yaml); });
}

bool is_structure_of_names(std::string_view text) {
  return is_bracketed(trimmed(text)) || has_yaml_names(text);
}

bool is_numbered_list(std::string_view text) {
  try {
    return names_in_numbered_lines(lines_of(text)).has_value();
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> stored_labels_from_json(std::string_view text) {
  constexpr int labels_version = 1;
  Json json = parse_strictly(text, /*throw_on_syntax=*/false);
  if (!json.is_object()) json = Json::object();
  if (json["version"].is_number() && json["version"] > labels_version) {
    refuse("has version {}, and this ferry reads version {}; upgrade ferry",
           excerpt(json["version"]), labels_version);
  }
  if (json["version"] != labels_version || !json["labels"].is_array()) {
    refuse(R"(is not JSON of the form {{"version": 1, "labels": ["cat", "dog"]}}; give --labels)");
  }
  return names_in_list(json["labels"]);
}

}  // namespace ferry
