#pragma once

#include <string>

#include "ferry/prune.h"

namespace ferry::steps {

/// Newline-terminated lines, without the warnings. Names are made safe for a terminal.
std::string to_text(const PruneReport& report);

}  // namespace ferry::steps
