#include "model/pipeline/text_files.h"

#include <ranges>

#include "base/error.h"
#include "formats/unicode.h"
#include "model/pipeline/input_files.h"

namespace ferry {

bool is_named_as_texts(const std::filesystem::path& path) {
  return extension_of(path) == ".txt" || extension_of(path) == ".tsv";
}

std::vector<NamedText> read_texts(const std::filesystem::path& path) {
  std::string contents = read_lines_of_texts(path);
  const std::size_t last = contents.find_last_not_of(" \t\n");
  if (last == std::string::npos)
    refuse("{}: is empty; expected a text on each line", path.string());
  contents.resize(std::min(contents.size(), contents.find('\n', last)));
  const bool has_pairs = extension_of(path) == ".tsv";
  std::vector<NamedText> texts;
  for (const auto part : std::views::split(contents, '\n')) {
    const std::string_view line(part.begin(), part.end());
    const std::size_t tab = has_pairs ? line.find('\t') : std::string_view::npos;
    NamedText& text = texts.emplace_back(NamedText{
        fmt::format("{}:{}", path.string(), texts.size() + 1), std::string(line.substr(0, tab))});
    if (has_pairs) text.second = tab == std::string_view::npos ? "" : line.substr(tab + 1);
  }
  return texts;
}

}  // namespace ferry
