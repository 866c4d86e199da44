// Which of a model's integer products could saturate, and the same model without them.
#pragma once

#include <filesystem>
#include <string>

#include "os/file.h"

namespace ferry {

/// Whether two products of uint8 with these int8 elements can pass 16 bits: 255 * (64 + 64) cannot.
bool has_wide_elements(Bytes int8_elements);

struct Int8Survey {
  /// It has an int8 tensor with wide elements, or one that is computed, and so may have them.
  bool has_wide_tensors = false;
  /// An operator such as MatMulInteger multiplies uint8 by int8, with no Q and DQ nodes around it.
  bool has_mixed_products = false;
  /// One of those is beyond the reach of ONNX Runtime's exact mode.
  bool needs_rewriting = false;
};

/// Of an ONNX model whose external data is in `folder`.
Int8Survey survey_int8(Bytes model, const std::filesystem::path& folder);

/// The model with 128 added to the int8 side of each mixed product, which makes that uint8 and
/// leaves its meaning. The kernels for uint8 x uint8 are exact.
std::string without_mixed_products(Bytes model);

}  // namespace ferry
