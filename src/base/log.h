// Messages for the person at the terminal. They go to stderr, or to a function of the program's;
// results go to stdout.
#pragma once

#include <string_view>

#include "ferry/c_api.h"

namespace ferry::log {

void set_verbose(bool verbose);
bool is_verbose();

/// As ferry_set_log.
void redirect(ferry_log_function function, void* context, int least_level);

void error(std::string_view message);
void warning(std::string_view message);
void note(std::string_view message);
void detail(std::string_view message);  ///< Shown only when verbose.

}  // namespace ferry::log
