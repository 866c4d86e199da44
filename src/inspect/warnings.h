// What is wrong with a model, or will cost its user time, and what to do about it.
#pragma once

#include <string>
#include <vector>

#include "ferry/inspect.h"
#include "ir/graph.h"

namespace ferry::inspection {

/// `load_error` is ONNX Runtime's reason for refusing the model, or empty.
std::vector<InspectReport::Warning> find_warnings(const ir::Module& module,
                                                  const InspectReport& report,
                                                  const std::string& load_error);

}  // namespace ferry::inspection
