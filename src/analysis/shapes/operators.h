// The operators whose shapes or elements take arithmetic. ONNX's own inference does the rest.
//
// An inference may meet any node that fits its schema's counts, so it checks ranks and attributes.
// It may return elements that do not fit the type or the shape; those are dropped afterwards.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/shapes.h"
#include "ir/facts.h"

namespace ferry::analysis {

/// Gives the facts of a node's first output.
using Inference = Facts (*)(const Node&);
using Inferences = std::vector<std::pair<std::string_view, Inference>>;

Inferences elementwise_inferences();
Inferences reshaping_inferences();
Inferences indexing_inferences();
Inferences layer_inferences();
std::vector<Facts> infer_split(const Node& node);

/// The axis counted from the front, if it is within the rank.
std::optional<std::size_t> normalized_axis(std::int64_t axis, std::size_t rank);
/// The same for a list, which may not name an axis twice.
std::optional<std::vector<std::size_t>> normalized_axes(const std::optional<Ints>& axes,
                                                        std::size_t rank);

/// The elements of a small integer input, some perhaps unknown. Empty if their count is unknown.
std::optional<Dims> list_of(const Value* value);
/// The same for a list that is an attribute in old opsets.
std::optional<Dims> list_from(const Node& node, std::string_view attribute, std::size_t index);

Dims broadcast_shapes(const Dims& a, const Dims& b);

/// Calls `element` with each index of a small, fixed shape, in row-major order.
std::optional<Dims> tabulate(const std::optional<Dims>& shape,
                             const std::function<Dim(const Ints&)>& element);
/// The value's element at the last axes of `index`, broadcasting; unknown if it is not followed.
Dim element_at(const Value& value, const Ints& index);

}  // namespace ferry::analysis
