#pragma once

#include <string>

#include "ferry/bundle.h"

namespace ferry::bundling {

/// "aarch64 with glibc 2.28 or later"
std::string platform_of(const BundleReport& report);

std::string to_text(const BundleReport& report);

}  // namespace ferry::bundling
