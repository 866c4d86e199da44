#pragma once

#include <string>

#include "ferry/optimize.h"

namespace ferry::steps {

/// Newline-terminated lines, without the warnings. Names are made safe for a terminal.
std::string to_text(const OptimizeReport& report);

}  // namespace ferry::steps
