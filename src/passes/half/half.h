// Converts a model's weights and arithmetic to float16. Its inputs and outputs keep their types.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "accuracy/accuracy.h"
#include "base/declined.h"
#include "ferry/optimize.h"
#include "ir/graph.h"

namespace ferry::passes {

struct HalfOptions {
  std::vector<std::string> keep_float;  ///< Nodes, by their names or their outputs'.
  std::size_t most_samples = SIZE_MAX;  ///< For finding the ranges, and again for judging.
  int threads = 0;
};

struct Halved {
  ir::Module module;
  OptimizeReport::Half report;
};

/// The accuracy is that of a simulation which rounds the result of each float16 node, as a GPU
/// does. On a CPU, ONNX Runtime computes most of them in float32, which would hide an overflow.
///
/// Declines a model with nothing to convert, and throws for a quantized one. `judge` holds the
/// answers of the model or of an equal one, and `name` stands for it in messages.
OrDeclined<Halved> to_half(const ir::Module& module, const verification::Judge& judge,
                           const HalfOptions& options, const std::string& name);

}  // namespace ferry::passes
