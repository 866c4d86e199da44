// An error that crosses ONNX Runtime keeps only its text. These words in it tell its kind.
#pragma once

#include <string_view>

namespace ferry {

constexpr std::string_view internal_error_mark = "internal error in ferry: ";
constexpr std::string_view no_memory_mark = "there is not enough memory";

}  // namespace ferry
