#pragma once

#include <string>

#include "ferry/deploy.h"

namespace ferry::deployment {

/// One page that needs no other file, no network and no script.
std::string to_html(const DeployReport& report, bool with_thumbnails);

}  // namespace ferry::deployment
