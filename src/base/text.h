#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ferry {

/// The text with its control characters spelled out, so that a name cannot drive the terminal.
/// `keep_lines` lets line feeds through, for messages of several lines.
std::string printable(std::string_view text, bool keep_lines = false);

/// "1 layer", "2 layers"
std::string counted(std::size_t count, std::string_view noun);

}  // namespace ferry
