#pragma once

#include <cstddef>
#include <cstdio>

namespace ferry {

/// Whether the stream is a terminal on which a line can be erased.
bool is_terminal(std::FILE* stream);

/// That of stderr's, or 0.
std::size_t terminal_width();

}  // namespace ferry
