// An inspection as text, as JSON and as a page.
#pragma once

#include <string>

#include "ferry/inspect.h"

namespace ferry::inspection {

/// Newline-terminated lines. Names are made safe for a terminal.
std::string to_text(const InspectReport& report, bool lists_layers);

/// One file, which asks the network for nothing.
std::string to_html(const InspectReport& report);

}  // namespace ferry::inspection
