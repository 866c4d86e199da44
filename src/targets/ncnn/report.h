#pragma once

#include <string>

#include "ferry/convert.h"

namespace ferry::ncnn {

/// Several lines, each with its end. Names are made safe for a terminal.
std::string to_text(const ConvertReport& report);

}  // namespace ferry::ncnn
