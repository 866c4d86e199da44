#pragma once

#include <functional>
#include <optional>

#include "ferry/tensor.h"
#include "graph/graph.h"

namespace ferry::inspection {

using ShapeOf = std::function<std::optional<Shape>(const graph::Value&)>;

/// The arithmetic in one run of a node, without its subgraphs; a multiply-add is two. Absent if the
/// operator is unknown, or a shape that matters is.
std::optional<double> count_flops(const graph::Node& node, const ShapeOf& shape_of);

}  // namespace ferry::inspection
