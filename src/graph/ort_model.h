#pragma once

#include <string>
#include <vector>

#include "backends/ort/ort.h"
#include "ferry/tensor.h"

namespace ferry::graph {

/// An encoded model on ONNX Runtime's CPU provider, with no optimizer and no pool of memory.
class OrtModel {
 public:
  OrtModel(const std::string& encoded, int threads);

  /// A result that is not a numeric tensor is an error if `only_numeric`; else see Session::run.
  std::vector<Tensor> run(const Tensors& inputs, const std::vector<std::string>& outputs,
                          bool only_numeric) const;

 private:
  OrtPointer<OrtSession> session_;
};

}  // namespace ferry::graph
