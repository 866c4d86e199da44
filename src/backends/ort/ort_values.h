// Between ferry's tensors and ONNX Runtime's values.
#pragma once

#include "backends/ort/ort.h"
#include "ferry/tensor.h"

namespace ferry {

/// A value over the tensor's own memory.
OrtPointer<OrtValue> wrap(const OrtLibrary& ort, const Tensor& tensor, const OrtMemoryInfo* memory);

/// A tensor over the value's memory, which may be a device's. It keeps the value alive.
Tensor adopt(const OrtLibrary& ort, OrtPointer<OrtValue> value);

}  // namespace ferry
