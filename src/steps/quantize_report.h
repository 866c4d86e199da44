#pragma once

#include <string>

#include "ferry/quantize.h"

namespace ferry::steps {

/// Newline-terminated lines, without the warnings. Names are made safe for a terminal.
std::string to_text(const QuantizeReport& report);

/// A sentence on whether stock ONNX Runtime would saturate.
std::string describe(const QuantizeReport::Saturation& saturation);

}  // namespace ferry::steps
