// ferry's engine with no ONNX Runtime.
#pragma once

#include "backends/backend.h"

namespace ferry {

/// Refuses a model that it cannot run whole, with all that it lacks.
std::unique_ptr<Backend> open_native_backend(const ModelFile& file, const Options& options);

}  // namespace ferry
