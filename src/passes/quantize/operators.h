// What quantization knows of the operators between layers.
#pragma once

#include <span>

#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

/// Its outputs are elements of its first input, so they can share that input's grid.
bool moves_elements(const Node& node);

/// It has an int8 kernel, whose output has a grid of its own.
bool computes_in_int8(const Node& node);

/// Relu, or a Clip from 0. A grid that starts at 0 does the same.
bool is_rectifier(const Node& node);

/// The inputs that carry activations, and not shapes or settings.
std::span<Value* const> data_inputs(const Node& node);

/// The node's output, or that of a rectifier that alone reads it.
const Value& result_of(const Node& node);

/// The result of the SiLU, hard-swish or the like that alone reads the value; or null.
const Value* after_curve(const Value& value);

/// Whether a Mul reads it, other than that of a SiLU or a hard-swish: a squeeze-and-excitation
/// gate, or the factors that equalize it.
bool is_gated(const Value& value);

/// Whether it is float anyway, for an engine that fuses activations.
bool is_made_in_float(const Value& value);

/// A float32 value that is not constant.
bool is_activation(const Value* value);

}  // namespace ferry::passes::quantization
