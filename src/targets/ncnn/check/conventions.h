// How an ONNX model's inputs and outputs appear in ncnn. The converter and the check share this.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "bench/generated_inputs.h"
#include "ir/graph.h"

namespace ferry::verification {

/// The first line of a .param file.
inline constexpr int ncnn_magic = 7767517;

/// Without a leading axis of 1, and with the outermost merged if more than four remain.
ir::Dims ncnn_dims(const ir::Dims& shape);

/// The shapes of the inputs whose batch axis is dynamic, with 1 for it and -1 for the other axes.
InputShapes single_batch(const ir::Module& module);

/// Hands out names that a .param file can hold, each only once. Inputs claim theirs first, and
/// then outputs, in the model's order.
class NcnnNames {
 public:
  std::string claim(std::string_view wanted);

 private:
  std::map<std::string, int> repeats_;
};

}  // namespace ferry::verification
