// A step's result has been checked with ONNX Runtime's optimizer off. Users run it with that on,
// and with ferry's kernels.
#pragma once

#include <string>
#include <vector>

#include "compare/reference.h"
#include "ir/graph.h"

namespace ferry::verification {

/// Runs `model` as ferry::Model does by default. If that differs from the reference, it stores in
/// the model the highest RunLimits at which it agrees, and adds a warning.
void check_default_run(ir::Module& model, const Reference& reference,
                       std::vector<std::string>& warnings);

}  // namespace ferry::verification
