// From ONNX's wire format to the IR.
#pragma once

#include "ir/graph.h"
#include "ir/onnx/tensor_reader.h"

namespace ferry::ir {

/// Throws WireError for bytes that are no model, and Error for a model that is damaged.
Module decode_module(Bytes bytes, Source source);

/// Drops the graph's value_info for names that no value has, which its `rest` holds.
void drop_unused_declarations(Graph& graph);

/// Whether it is a map, or a sequence of them.
bool holds_maps(const Declaration& declared);

/// Links unlinked nodes into the graph in a stable topological order. Refuses a cycle.
void link_in_order(Graph& graph, const std::vector<Node*>& nodes);

}  // namespace ferry::ir
