// Which of a model's integer products could saturate, and the same model without them.
#pragma once

#include <filesystem>
#include <string>

#include "ir/graph.h"

namespace ferry {

struct Int8Survey {
  /// It has an int8 tensor that is_wide_int8(), or a computed one, which may be.
  bool has_wide_tensors = false;
  /// An operator such as MatMulInteger multiplies uint8 by int8, with no Q and DQ nodes around it.
  bool has_mixed_products = false;
  /// One of those is beyond the reach of ONNX Runtime's exact mode, which misses weights that are
  /// not constant, and QLinearMatMul from opset 21.
  bool needs_rewriting = false;
};

/// `path` is that of the model, for the weights that its outline has left unread.
Int8Survey survey_int8(const ir::Module& module, const std::filesystem::path& path);

/// Whether it is int8, with elements so large that two products with uint8 can pass 16 bits.
bool is_wide_int8(const ir::StoredTensor& tensor, const std::filesystem::path& path);

/// Adds 128 to the int8 side of each mixed product, which makes that uint8 and leaves its meaning.
/// The kernels for uint8 x uint8 are exact.
void remove_mixed_products(ir::Module& module);

}  // namespace ferry
