#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <cstdlib>

namespace ferry::cli {

using Json = nlohmann::ordered_json;

/// Prints one line of ASCII. A byte of a name that is not UTF-8 becomes U+FFFD.
inline void print_line(const Json& json) {
  fmt::print("{}\n", json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

/// A number without the digits that mean nothing, so that 0.62f is not 0.6200000047683716.
inline double rounded(double value, int digits) {
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

}  // namespace ferry::cli
