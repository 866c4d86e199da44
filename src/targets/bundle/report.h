#pragma once

#include <string>

#include "ferry/bundle.h"

namespace ferry::bundling {

std::string to_text(const BundleReport& report);
std::string to_json_text(const BundleReport& report);  ///< One object, on one line.

}  // namespace ferry::bundling
