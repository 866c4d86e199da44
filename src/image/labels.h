#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

/// The names in a JSON list, or in an object that maps class numbers to names or names to numbers.
/// Nothing if the text is not JSON. It is defined beside the recipe's JSON, which shares its rules.
std::optional<std::vector<std::string>> labels_from_json(std::string_view text);

/// The names that a model with no recipe keeps under the metadata key `ferry.labels`.
std::vector<std::string> stored_labels_from_json(std::string_view text);

/// Without the space around it, of whatever kind.
std::string_view trimmed(std::string_view text);

}  // namespace ferry
