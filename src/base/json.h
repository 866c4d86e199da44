// What the reports' JSON has in common.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <cstdlib>
#include <optional>
#include <string>

namespace ferry {

using Json = nlohmann::ordered_json;

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// A number without the digits that mean nothing, so that 0.62f is not 0.6200000047683716.
inline double rounded(double value, int digits) {
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

/// ASCII, and one line unless it is indented. A byte of a name that is not UTF-8 becomes U+FFFD.
inline std::string json_text(const Json& json, bool is_indented = false) {
  return json.dump(is_indented ? 2 : -1, ' ', /*ensure_ascii=*/true,
                   Json::error_handler_t::replace);
}

}  // namespace ferry
