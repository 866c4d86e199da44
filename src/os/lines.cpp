#include "os/lines.h"

#include <cstdlib>
#include <ranges>

#include "ferry/error.h"
#include "os/file.h"

namespace ferry {

std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator))
    parts.emplace_back(part.begin(), part.end());
  return parts;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) try {
  std::vector<std::string> lines = split_at(as_text(read_file(path)), '\n');
  if (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
} catch (const Error&) {
  return {};
}

std::vector<double> read_numbers(const std::filesystem::path& path) {
  const std::vector<std::string> lines = read_lines(path);
  std::vector<double> numbers;
  for (const std::string& word : split_at(lines.empty() ? "" : lines.front(), ' '))
    numbers.push_back(std::strtod(word.c_str(), nullptr));
  return numbers;
}

}  // namespace ferry
