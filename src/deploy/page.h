#pragma once

#include <string>

#include "ferry/deploy.h"

namespace ferry::deployment {

/// One page that needs no other file, no network and no script.
std::string to_html(const DeployReport& report, const std::optional<DecodeOptions>& thumbnails);

}  // namespace ferry::deployment
