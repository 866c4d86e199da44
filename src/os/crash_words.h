#pragma once

#include <array>
#include <string_view>

#include "base/error_marks.h"

namespace ferry {

enum class Culprit { onnxruntime, kernels, ferry };

/// In parts, since a crashed process must not allocate.
inline std::array<std::string_view, 6> crash_words(Culprit culprit, std::string_view cause) {
  if (culprit == Culprit::onnxruntime) {
    return {"ferry: error: ONNX Runtime crashed while it loaded or ran the model (", cause,
            "); try other inputs, another --provider, or another release through "
            "FERRY_ORT_LIBRARY\n"};
  }
  const bool is_kernel = culprit == Culprit::kernels;
  return {"ferry: error: ",
          internal_error_mark,
          is_kernel ? "its CPU kernels" : "it",
          " crashed (",
          cause,
          is_kernel ? "); --provider cpu runs without them\n" : ")\n"};
}

}  // namespace ferry
