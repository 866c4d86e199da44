#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>

namespace ferry {

/// The first document. Every scalar is a string, so a class called "no" or "007" keeps its name,
/// and an alias is null.
nlohmann::json parse_yaml(std::string_view text);

}  // namespace ferry
