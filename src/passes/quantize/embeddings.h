#pragma once

#include "ir/graph.h"

namespace ferry::passes::quantization {

/// Writes each of ONNX Runtime's EmbedLayerNormalizations as Gathers again, since that operator
/// takes only float tables.
void unfuse_embeddings(ir::Module& module);

}  // namespace ferry::passes::quantization
