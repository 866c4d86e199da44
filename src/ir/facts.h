// The facts that take no inference: those of inputs and constants.
#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace ferry::ir {

/// The largest integer tensor whose elements shape inference tracks.
constexpr std::int64_t most_tracked_elements = 64;

/// The facts of a constant, or of a graph's input.
Facts given_facts(const Value& value);

std::optional<ElementType> declared_type(const Value& value);

/// A symbol for one axis of one value, which is the same every time. `name` may be empty.
Dim symbol_for(const Value& value, std::size_t axis, std::string name, Dim::Range range);

/// The count of elements, if the shape is fixed and small.
std::optional<std::int64_t> tracked_count(const std::optional<Dims>& shape);

}  // namespace ferry::ir
