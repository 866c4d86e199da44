// The C++ header that goes with a converted model.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/convert.h"

namespace ferry::ncnn {

/// How every such header starts, which tells it from a file of the user's.
inline constexpr std::string_view header_mark = "// Written by ferry convert";

/// The blob names, the labels, and with a recipe its preprocessing, in C++11 with no dependencies.
/// The namespace is made from `model_name`.
std::string header_text(std::string_view model_name, const ConvertReport& report,
                        const std::optional<Recipe>& recipe,
                        const std::vector<std::string>& labels);

}  // namespace ferry::ncnn
