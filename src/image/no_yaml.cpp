// In place of yaml.cpp, when FERRY_YAML is off.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "image/yaml.h"

namespace ferry {

nlohmann::json parse_yaml(std::string_view /*text*/) {
  refuse("this build reads no YAML; write it as JSON, or build ferry with FERRY_YAML on");
}

}  // namespace ferry
