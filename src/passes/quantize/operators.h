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

/// A float32 value that is not constant.
bool is_activation(const Value* value);

}  // namespace ferry::passes::quantization
