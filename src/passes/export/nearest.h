// For a nearest Resize, PyTorch and ncnn multiply an index by in / out, and ONNX Runtime divides it
// by out / in. Where the exact result is whole, float32 rounds the two to different rows.
#pragma once

#include "ir/graph.h"

namespace ferry::passes {

/// In a model that PyTorch exported, replaces each nearest Resize that would pick other rows than
/// PyTorch at some size by a Gather along each axis.
void pick_rows_as_pytorch(ir::Module& module);

/// Turns those Gathers back into Resize at dynamic sizes, for an engine that resizes like PyTorch.
void restore_nearest_resizes(ir::Module& module);

}  // namespace ferry::passes
