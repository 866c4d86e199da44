// The graph that ONNX Runtime's own optimizer makes of a model.
#pragma once

#include <string>

#include "ferry/options.h"
#include "ir/graph.h"

namespace ferry::steps {

/// Refuses anything but "basic", "extended" and "all".
Options::Optimization level_named(const std::string& name);

/// As the CPU provider of this machine would run it. Throws if the model does not load.
ir::Module optimized_by_runtime(const ir::Module& module, Options::Optimization level);

}  // namespace ferry::steps
