// An Accuracy as text and as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "ferry/accuracy.h"

namespace ferry::verification {

/// One line, such as "top-1 is expected to drop 0.2 points (0.0 to 0.6); same answer on 31 of 32
/// held-out samples; SNR 33.1 dB". It holds names, so print it through printable().
std::string describe(const Accuracy& accuracy);

nlohmann::ordered_json to_json(const Accuracy& accuracy);

/// The one whose error is largest relative to its spread. There must be one.
const Accuracy::Value& worst_value(const Accuracy& accuracy);

}  // namespace ferry::verification
