#pragma once

#include <fmt/format.h>

#include <cstdlib>

#include "base/json.h"

namespace ferry::cli {

inline void print_line(const Json& json) { fmt::print("{}\n", json_text(json)); }

/// A number without the digits that mean nothing, so that 0.62f is not 0.6200000047683716.
inline double rounded(double value, int digits) {
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

}  // namespace ferry::cli
