#pragma once

#include <string>

#include "ferry/deploy.h"

namespace ferry::deployment {

/// Speed against accuracy, as an SVG element that page.css colours. There is a candidate or more.
std::string chart_of(const DeployReport& report);

}  // namespace ferry::deployment
