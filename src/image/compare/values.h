#pragma once

#include <vector>

#include "image/compare/compare.h"
#include "image/compare/planes.h"

namespace ferry {

/// How the scale, mean and std behind the fitted lines differ from the recipe's.
std::vector<Difference> value_differences(const Fit& fit, int channels, const Recipe& recipe);

}  // namespace ferry
