// The graph that ONNX Runtime's own optimizer makes of a model.
#pragma once

#include <string>

#include "graph/graph.h"

namespace ferry::passes {

/// Refuses anything but "basic", "extended" and "all".
void check_level(const std::string& level);

/// As the CPU provider of this machine would run it. Throws if the model does not load.
graph::Module optimized_by_runtime(const graph::Module& module, const std::string& level);

}  // namespace ferry::passes
