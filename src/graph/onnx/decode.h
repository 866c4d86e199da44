// From ONNX's wire format to the IR.
#pragma once

#include "graph/graph.h"
#include "graph/onnx/tensor_reader.h"

namespace ferry::graph {

/// Throws WireError for bytes that are no model, and Error for a model that is damaged.
Module decode_module(Bytes bytes, Source source);

/// Puts nodes that are not yet linked into their graph, each after those that it reads from and
/// otherwise as given. Refuses a cycle.
void link_in_order(Graph& graph, const std::vector<Node*>& nodes);

}  // namespace ferry::graph
