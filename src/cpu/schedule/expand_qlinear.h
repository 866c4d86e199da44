#pragma once

#include "ir/graph.h"

namespace ferry::cpu {

/// Writes each QLinear operator as a float one between DequantizeLinear and QuantizeLinear, which
/// the planner fuses again. ONNX Runtime's dynamic products become ONNX's own operators.
void expand_qlinear(ir::Module& module);

}  // namespace ferry::cpu
