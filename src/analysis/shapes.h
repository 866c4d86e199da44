// Symbolic shape inference.
#pragma once

#include <vector>

#include "ir/rewriter.h"

namespace ferry::analysis {

using namespace ir;  // NOLINT(google-build-using-namespace): it is all about the IR

/// Infers the facts of every value, from the model's inputs and constants alone.
void infer_shapes(Module& module);

/// The facts of each output, from those of the inputs. A size that cannot be worked out gets a
/// symbol of its own, which is the same every time.
std::vector<Facts> infer_outputs(const Node& node);

/// Writes the facts into the declarations: of the outputs where they say more, and of inner values
/// in place of what the file said, which may be stale. Call it before writing a changed model.
void declare_shapes(Module& module);

}  // namespace ferry::analysis
