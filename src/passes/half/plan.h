// Which nodes become float16.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/samples.h"
#include "ferry/optimize.h"
#include "ir/graph.h"

namespace ferry::passes::half {

constexpr float largest_half = 65504;

inline bool is_float32(const ir::Value* value) {
  return value && value->type() == ElementType::float32;
}

/// The largest finite magnitude of each float32 value of the main graph, by id.
using Ranges = std::unordered_map<std::uint32_t, float>;

Ranges measure_ranges(const ir::Module& module, std::span<const verification::Sample> samples,
                      int threads);

struct PrecisionPlan {
  /// The nodes to convert, by id, with a flag for each input that says whether it is converted.
  std::unordered_map<std::uint32_t, std::vector<bool>> half_nodes;
  std::vector<OptimizeReport::FloatNode> float_nodes;
};

/// The module's shapes must be inferred. Refuses a name in `keep_float` that no node has.
PrecisionPlan make_plan(const ir::Module& module, const Ranges& ranges,
                        const std::vector<std::string>& keep_float);

}  // namespace ferry::passes::half
