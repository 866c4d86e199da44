// A report as JSON, from its fields(): `json_text(report)`.
#pragma once

#include <string_view>

#include "base/json.h"
#include "ferry/deploy.h"
#include "ferry/verify.h"

namespace ferry {

template <typename T>
concept HasFields = requires(const T& report) { report.fields(); };

/// Calls `visit(key, member, may_be_null)`, with the key bare of its "?".
template <HasFields Report>
void for_each_field(const Report& report, const auto& visit) {
  const auto list = report.fields();
  const auto visit_one = [&](std::string_view key, const auto& member) {
    visit(std::string(key.substr(0, key.find('?'))), member, key.ends_with('?'));
  };
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    (visit_one(std::get<2 * I>(list), std::get<2 * I + 1>(list)), ...);
  }(std::make_index_sequence<std::tuple_size_v<decltype(list)> / 2>());
}

// These take more than a list of fields. Each is defined beside its text form.
void to_json(Json& json, const Accuracy& accuracy);
void to_json(Json& json, const Comparison& comparison);
void to_json(Json& json, Comparison::Verdict verdict);
void to_json(Json& json, DeployReport::Step::Outcome outcome);
inline void to_json(Json& json, const Recipe& recipe) { json = Json::parse(recipe.to_json()); }

template <HasFields Report>
void add_fields(Json& json, const Report& report) {
  for_each_field(report, [&](const std::string& key, const auto& member, bool may_be_null) {
    Json value;
    if constexpr (requires { member.has_value(); }) {
      value = or_null(member);
    } else {
      value = member;
    }
    if (key == "*") return json.update(value);
    json[key] = may_be_null && value == Json("") ? Json() : std::move(value);
  });
}

template <HasFields Report>
void to_json(Json& json, const Report& report) {
  add_fields(json, report);
}

}  // namespace ferry
