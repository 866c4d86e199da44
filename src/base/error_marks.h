// An error that crosses ONNX Runtime keeps only its text. These words in it tell its kind.
#pragma once

namespace ferry {

constexpr const char* internal_error_mark = "internal error in ferry: ";
constexpr const char* no_memory_mark = "there is not enough memory";

}  // namespace ferry
