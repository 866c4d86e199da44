#pragma once

#include <fmt/format.h>

#include "base/json.h"

namespace ferry::cli {

inline void print_line(const Json& json) { fmt::print("{}\n", json_text(json)); }

}  // namespace ferry::cli
