#include "backends/ort/old_releases.h"

#include <cstdlib>

namespace ferry {

// tests/python/test_ort_rewrites.py has a model that each one gets wrong.
void add_rewrites_since_fixed(const OrtLibrary& ort, const ModelHeader& header,
                              std::vector<std::string>& names) {
  if (ort.release >= 32) return;
  names.emplace_back("GemmTransposeFusion");  // Takes any Transpose for a swap.
  names.emplace_back(
      "MatMul_BatchNormalization_Fusion");  // Looks through a Reshape or a Transpose.
  // It folds zeros into a pool that ignores its padding. Before a Conv it is right, and saves a
  // copy.
  if (header.operators.contains("MaxPool") || header.operators.contains("AveragePool"))
    names.emplace_back("Pad_Fusion");
}

/// Either " All nodes placed on [X]. Number of nodes: 3", or for each provider
/// " Node(s) placed on [X]. Number of nodes: 3" and as many lines of "  Op (name)".
std::vector<PlacedNode> placement_in_log(const std::vector<std::string>& lines,
                                         const ModelHeader& header) {
  std::vector<PlacedNode> placed;
  bool is_cpu = false;
  std::size_t to_come = 0;
  for (const std::string& line : lines) {
    const std::size_t bracket = line.find(" (");
    if (line.find(" placed on [") != std::string::npos) {
      is_cpu = line.find(ort_cpu_provider) != std::string::npos;
      to_come = std::strtoul(line.c_str() + line.rfind(' '), nullptr, 10);
      if (!line.starts_with(" All")) continue;
      for (const auto& [op, count] : header.operators) {
        if (op != "Constant") placed.insert(placed.end(), count, {"", op, is_cpu});
      }
      break;
    } else if (to_come > 0 && line.starts_with("  ") && bracket != std::string::npos) {
      placed.push_back({line.substr(bracket + 2, line.size() - bracket - 3),
                        line.substr(2, bracket - 2), is_cpu});
      --to_come;
    }
  }
  return placed;
}

}  // namespace ferry
