#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace ferry::passes {

/// A copy in which LayerNormalization, Gelu and HardSwish are written as plain arithmetic, if they
/// are newer than `opset`. It is still at the original's opset.
ir::Module spell_out_newer_than(const ir::Module& module, std::int64_t opset);

}  // namespace ferry::passes
