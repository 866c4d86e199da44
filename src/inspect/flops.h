#pragma once

#include <functional>
#include <optional>

#include "ferry/tensor.h"
#include "ir/graph.h"

namespace ferry::inspection {

using ShapeOf = std::function<std::optional<Shape>(const ir::Value&)>;

/// The arithmetic in one run of a node, without its subgraphs; a multiply-add is two. Absent if the
/// operator is unknown, or a shape that matters is.
std::optional<double> count_flops(const ir::Node& node, const ShapeOf& shape_of);

}  // namespace ferry::inspection
