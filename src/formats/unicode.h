#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ferry {

/// A text file of up to 64 MiB, as UTF-8 with no byte order mark and with line feeds alone. The
/// file is UTF-8, or UTF-16 with a byte order mark. Anything else is refused.
std::string read_text_file(const std::filesystem::path& path);

/// The same, but bytes that are not UTF-8 are left in, for a file whose lines stand alone.
std::string read_lines_of_texts(const std::filesystem::path& path);

/// With U+FFFD for each sequence that is not UTF-8, as in some file names.
std::string as_valid_utf8(std::string_view text);

/// A text's letters, likewise, and one letter as UTF-8.
std::u32string code_points(std::string_view text);
std::string utf8_of(char32_t letter);

}  // namespace ferry
