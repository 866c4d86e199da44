// A rough model of what a layer takes in float and in int8. It is no timing, so that the same model
// and data give the same file on any machine.
#pragma once

#include <vector>

#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

/// On one core with AVX-512 and VNNI. Only their ratios matter.
struct Cycles {
  double in_float = 0;
  double in_int8 = 0;

  double saved() const { return in_float - in_int8; }
};

/// For each layer, on inputs like these.
std::vector<Cycles> estimate_cycles(const Module& module, const std::vector<Layer>& layers,
                                    const Tensors& inputs);

}  // namespace ferry::passes::quantization
