// Comparisons as text and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "ferry/verify.h"

namespace ferry::verification {

/// One line, such as "agrees on 2 samples: largest error 1.2e-06, SNR 124 dB".
std::string describe(const Comparison& comparison);

/// Newline-terminated lines. Names are made safe for a terminal.
std::string to_text(const VerifyReport& report);

}  // namespace ferry::verification
