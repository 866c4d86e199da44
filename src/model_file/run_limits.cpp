#include "model_file/run_limits.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"

namespace ferry {
namespace {

constexpr int version = 1;
constexpr auto level_names = std::to_array<std::string_view>({"none", "basic", "extended", "all"});

}  // namespace

RunLimits RunLimits::of(const ModelHeader& header) {
  const auto found = header.metadata.find(metadata_key);
  if (found == header.metadata.end()) return {};
  const Json json = Json::parse(found->second, nullptr, /*allow_exceptions=*/false);
  const auto text_at = [&](const char* key) {
    return json.contains(key) && json[key].is_string() ? json[key].get<std::string>() : "";
  };
  const auto* level = std::ranges::find(level_names, text_at("optimization"));
  if (level == level_names.end() || json.value("version", Json()) != version) {
    refuse("{}: its {} is damaged, or is from a later ferry; use the ferry that wrote it",
           header.name, metadata_key);
  }
  return {static_cast<Options::Optimization>(level - level_names.begin()), text_at("avoid")};
}

std::string RunLimits::to_json() const {
  return json_text({{"version", version},
                    {"optimization", to_string(optimization)},
                    {"avoid", or_null(avoided_provider)}});
}

std::string_view to_string(Options::Optimization level) {
  return level_names.at(static_cast<std::size_t>(level));
}

}  // namespace ferry
