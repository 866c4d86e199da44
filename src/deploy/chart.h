#pragma once

#include <string>

#include "ferry/deploy.h"

namespace ferry::deployment {

/// Speed against accuracy, as an SVG that page/style.css styles. Needs at least one candidate.
std::string chart_of(const DeployReport& report);

}  // namespace ferry::deployment
