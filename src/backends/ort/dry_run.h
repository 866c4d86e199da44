#pragma once

#include <filesystem>
#include <vector>

#include "backends/ort/providers.h"
#include "ferry/inspect.h"

namespace ferry {

struct PlacedNodes {
  std::vector<PlacedNode> nodes;  ///< Those that are left after ONNX Runtime's basic optimizations.
  std::vector<InspectReport::Declined> declined;
};

/// Throws if ONNX Runtime cannot load the model.
PlacedNodes place_nodes(const std::filesystem::path& model, const Provider& provider);

}  // namespace ferry
