// The system's small text files. Not through iostreams, whose locales are a sixth of a small
// runtime.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ferry {

std::vector<std::string> split_at(std::string_view text, char separator);

/// None, if the file is absent or unreadable.
std::vector<std::string> read_lines(const std::filesystem::path& path);

/// Those of its first line, with 0 for a word.
std::vector<double> read_numbers(const std::filesystem::path& path);

}  // namespace ferry
