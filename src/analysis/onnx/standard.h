// What libonnx knows: schemas, shape inference, the inliner and the version converter.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/shapes.h"

namespace ferry::analysis {

/// Whether ONNX defines this operator at the opset that the model imports. Nothing may be assumed
/// of any other: it is never folded or merged.
bool has_schema(const Node& node);

/// Whether the same inputs always give the same outputs. False for random operators, Dropout that
/// may be training, operators with no schema, and nodes whose graphs hold any of those.
bool is_deterministic(const Node& node);

/// Refuses a node that lacks an input, output or attribute that its schema requires.
void check_against_schema(const Node& node);

/// The facts of the node's outputs by ONNX's own inference, which has no symbolic arithmetic.
std::vector<Facts> infer_by_schema(const Node& node);

/// For each input, whether it is float32 and may be float16 instead. Empty unless the node's
/// float32 outputs would then be float16 too.
std::optional<std::vector<bool>> inputs_that_may_be_half(const Node& node);

/// The model with calls of local functions replaced by their bodies. Weights are shared.
Module inline_functions(const Module& module);

/// The model at another version of the default opset. Refused, with the cause, if it cannot be.
Module convert_opset(const Module& module, std::int64_t version);

}  // namespace ferry::analysis
