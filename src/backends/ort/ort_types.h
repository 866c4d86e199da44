// ONNX Runtime's C API numbers element types as ONNX does, except that it puts the two 2-bit
// integers before float8_e8m0.
#pragma once

#include <onnxruntime_c_api.h>

#include "ferry/tensor.h"

namespace ferry {

inline ONNXTensorElementDataType to_ort_type(ElementType type) {
  const int number = static_cast<int>(type);
  return static_cast<ONNXTensorElementDataType>(type == ElementType::float8_e8m0  ? number + 2
                                                : type > ElementType::float8_e8m0 ? number - 1
                                                                                  : number);
}

/// The type's number in ONNX.
inline int from_ort_type(ONNXTensorElementDataType type) {
  using enum ElementType;
  for (const ElementType moved : {float8_e8m0, uint2, int2}) {
    if (type == to_ort_type(moved)) return static_cast<int>(moved);
  }
  return type;
}

}  // namespace ferry
