#pragma once

#include <filesystem>
#include <vector>

#include "backends/ort/providers.h"
#include "backends/ort/providers/placement.h"

namespace ferry::inspection {

/// The nodes that are left after ONNX Runtime's basic optimizations. Throws if it cannot load them.
std::vector<PlacedNode> place_nodes(const std::filesystem::path& model, const Provider& provider);

}  // namespace ferry::inspection
