#pragma once

#include <filesystem>
#include <string>

namespace ferry {

/// A text file of up to 64 MiB, as UTF-8 with no byte order mark and with line feeds alone. The
/// file is UTF-8, or UTF-16 with a byte order mark. Anything else is refused.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace ferry
