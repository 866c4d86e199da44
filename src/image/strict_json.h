// What recipes and label files ask of their JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace ferry {

constexpr int most_json_levels = 16;

/// Refuses what a plain parse lets through: a repeated key, and nesting deep enough to overflow
/// the stack later.
nlohmann::json parse_strictly(std::string_view text, bool throw_on_syntax);

/// The start of a value, for a message.
std::string excerpt(const nlohmann::json& value);

std::vector<std::string> names_in_list(const nlohmann::json& list);

}  // namespace ferry
