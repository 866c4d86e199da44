#pragma once

#include <string>

#include "ferry/optimize.h"

namespace ferry::passes {

/// Several lines, each with its end, and without the warnings. Names are made safe for a terminal.
std::string to_text(const OptimizeReport& report);
std::string to_json_text(const OptimizeReport& report);

}  // namespace ferry::passes
