// All that differs between the releases of ONNX Runtime that ferry works with.
#pragma once

#include "backends/ort/providers/placement.h"

namespace ferry {

/// Each is numbered by the first release that has it: the N of 1.N.
enum class OrtFeature {
  openvino_options_by_key = 17,
  timing_cache_path = 17,  ///< Before, TensorRT's timings lie beside its engines.
  tf32_option = 18,
  cuda_graph_for_each_shape = 18,  ///< Before, the one graph is replayed whatever a run asks for.
  openvino_load_config = 23,
  plugins = 23,
  node_assignments = 24,  ///< Before, only the verbose log says where nodes run.
  ferry_plugin = 24,
  /// Before, an output that was made on the CPU is copied into a bound buffer of any size.
  checks_bound_outputs = 26,
};

inline bool ort_has(const OrtLibrary& ort, OrtFeature feature) {
  return ort.release >= static_cast<int>(feature);
}

/// Adds the optimizer passes that change answers in this release, but are fixed in the newest.
void add_rewrites_since_fixed(const OrtLibrary& ort, const ModelHeader& header,
                              std::vector<std::string>& names);

/// For a release without node_assignments.
std::vector<PlacedNode> placement_in_log(const std::vector<std::string>& lines,
                                         const ModelHeader& header);

}  // namespace ferry
