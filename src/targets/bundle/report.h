#pragma once

#include <string>

#include "ferry/bundle.h"

namespace ferry::bundling {

std::string to_text(const BundleReport& report);

}  // namespace ferry::bundling
