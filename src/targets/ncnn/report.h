#pragma once

#include <string>

#include "ferry/convert.h"

namespace ferry::ncnn {

/// Newline-terminated lines. Names are made safe for a terminal.
std::string to_text(const ConvertReport& report);

}  // namespace ferry::ncnn
