// Messages for the person at the terminal. They go to stderr; results go to stdout.
#pragma once

#include <string_view>

namespace ferry::log {

void set_verbose(bool verbose);
bool is_verbose();

void error(std::string_view message);
void warning(std::string_view message);
void note(std::string_view message);
void detail(std::string_view message);  ///< Shown only when verbose.

}  // namespace ferry::log
