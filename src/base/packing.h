// ONNX packs 2-bit and 4-bit elements together. NumPy gives each a byte, and uses its low bits.
#pragma once

#include "ferry/tensor.h"

namespace ferry {

/// A tensor of a type of 8 bits or fewer, from a uint8 tensor of its elements' bits.
Tensor pack_bytes(const Tensor& bytes, ElementType type);

/// The reverse.
Tensor unpack_bytes(const Tensor& tensor);

}  // namespace ferry
