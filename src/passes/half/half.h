// Converts a model's weights and arithmetic to float16. Its inputs and outputs keep their types.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "accuracy/accuracy.h"
#include "ferry/optimize.h"
#include "graph/graph.h"

namespace ferry::passes {

struct HalfOptions {
  std::vector<std::string> keep_float;  ///< Nodes, by their names or their outputs'.
  std::size_t most_samples = SIZE_MAX;  ///< For finding the ranges, and again for judging.
  int threads = 0;
};

struct Halved {
  graph::Module module;
  OptimizeReport::Half report;
};

/// The accuracy is that of a stand-in which rounds the result of each float16 node, as a GPU does.
/// On a CPU, ONNX Runtime computes most of them in float32, which would hide an overflow.
///
/// Throws for a model that is quantized, or has nothing to convert. `judge` holds the answers of
/// the model or of an equal one, and `name` stands for it in messages.
Halved to_half(const graph::Module& module, const verification::Judge& judge,
               const HalfOptions& options, const std::string& name);

}  // namespace ferry::passes
