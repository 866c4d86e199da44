#pragma once

#include "cpu/dense/context.h"
#include "ir/rewriter.h"

namespace ferry::cpu {

/// Takes a BatchNormalization, or a Mul or Add by channel, into the Conv before it; and a Pad of
/// zeros into the Conv after it.
void fuse_weights(ir::Node& node, ir::Rewriter& rewriter, const dense::Context& context);

}  // namespace ferry::cpu
