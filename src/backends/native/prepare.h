// What ONNX Runtime does for the plugin: types and ranks, constant folding, and fusing weights.
#pragma once

#include <string>
#include <vector>

#include "cpu/dense/context.h"
#include "ir/graph.h"

namespace ferry::native {

/// Returns what keeps the engine from running the model, as "Det: ferry has no kernel for it".
/// Refuses a node that is damaged.
std::vector<std::string> prepare(ir::Module& module, const cpu::Machine& machine, ThreadPool& pool);

/// A node's outputs, if its inputs are all constant and it runs. Otherwise none.
std::vector<Tensor> evaluate(const ir::Node& node, const cpu::dense::Context& context);

}  // namespace ferry::native
