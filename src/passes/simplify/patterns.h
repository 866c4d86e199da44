// Questions and edits that several families of rules share.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/patterns/arithmetic.h"
#include "ir/tensors.h"
#include "passes/simplify/rule.h"

namespace ferry::passes {

using ir::WithConstant;

using ir::from_front;
std::optional<Ints> from_front(Ints axes, std::optional<std::int64_t> rank);

/// Whether it works on each element of its first input alone, and any other input is a scalar.
bool is_elementwise_on_one(const Node& node);

/// Whether it is the last Mul or Add of a Gelu or a layer normalization that is spelled out.
/// ONNX Runtime runs each of those as one kernel, but only if it finds the pattern whole.
bool ends_runtime_fusion(const Node& node);

/// Whether it is a large constant that others read too, and so would stay beside an altered copy.
bool is_costly_to_copy(const Value& value);

/// Removes a node whose first output always equals `same`.
Outcome bypass(Node& node, Value& same, Rewriter& rewriter);

/// Adds an operator that takes a list as an attribute before opset `since`, and from then on as
/// its second input.
Node& add_with_list(Rewriter& rewriter, Node& before, std::string_view op, Value& input,
                    std::string_view list_name, const Ints& list, std::int64_t since,
                    std::vector<Attribute> attributes = {}, std::size_t output_count = 1);

}  // namespace ferry::passes
