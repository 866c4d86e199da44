// Asks ONNX Runtime what it can load, and which provider it gives each node to.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "runtime/providers.h"

namespace ferry::inspection {

struct PlacedNode {
  std::string name;
  std::string op;
  std::string provider;
};

/// The nodes that are left after ONNX Runtime's basic optimizations. Throws if it cannot load them.
std::vector<PlacedNode> place_nodes(const std::filesystem::path& model, const Provider& provider);

/// Whether it accepts these versions at all. Asking is surer than a table of its releases.
bool loads_empty_model(std::int64_t ir_version, std::int64_t opset);

}  // namespace ferry::inspection
