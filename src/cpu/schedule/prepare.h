// What ONNX Runtime does for the plugin: types and ranks, constant folding, and fusing weights.
#pragma once

#include <vector>

#include "cpu/dense/context.h"
#include "cpu/schedule/obstacles.h"
#include "ir/graph.h"

namespace ferry::cpu {

/// Refuses a node that is damaged. A weight that is also an input becomes a constant.
Obstacles prepare(ir::Module& module, const Machine& machine, Threads& threads);

/// A node's outputs, if its inputs are all constant and it runs. Otherwise none.
std::vector<Tensor> evaluate(const ir::Node& node, const dense::Context& context);

}  // namespace ferry::cpu
