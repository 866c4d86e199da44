// Decides which activations are quantized, for one choice of int8 layers.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "passes/quantize/float_values.h"
#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

struct Placement {
  /// Each value that is quantized, and the one whose grid it takes, which is mostly itself.
  std::unordered_map<const Value*, const Value*> quantized;
  /// Those that an int8 kernel makes. They exist in no other form, so all their users read them
  /// dequantized. The others are made in float, and only `int8_nodes` read them so.
  ValueSet made_in_int8;
  std::unordered_set<const Node*> int8_nodes;
  /// Relus and Clips that the quantization range makes redundant.
  std::unordered_set<const Node*> implied;
};

/// None of the layers may read a `mixed` value.
Placement place(const Module& module, const std::vector<Layer>& layers, const ValueSet& mixed,
                const Settings& settings);

/// The values that `place` may quantize, given any of these layers.
std::vector<const Value*> quantizable_values(const Module& module, const std::vector<Layer>& layers,
                                             const Settings& settings);

}  // namespace ferry::passes::quantization
