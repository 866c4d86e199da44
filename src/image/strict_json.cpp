#include "image/strict_json.h"

#include <nlohmann/json.hpp>

#include <set>

#include "base/error.h"

namespace ferry {

using Json = nlohmann::json;

Json parse_strictly(std::string_view text, bool throw_on_syntax) {
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > most_json_levels) {
      refuse("the JSON is nested more than {} levels deep", most_json_levels);
    }
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      refuse("the JSON has the key {} twice; keep one", value.dump());
    }
    return true;
  };
  return Json::parse(text, check, throw_on_syntax);
}

std::string excerpt(const Json& value) {
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true);
  return text.size() > 60 ? text.substr(0, 57) + "..." : text;
}

std::vector<std::string> names_in_list(const Json& list) {
  std::vector<std::string> names;
  for (const Json& name : list) {
    if (!name.is_string()) {
      refuse("the label of class {} is {}; expected a name in quotes", names.size(), excerpt(name));
    }
    names.push_back(name.get<std::string>());
  }
  return names;
}

}  // namespace ferry
