#pragma once

#include <string>
#include <vector>

#include "ferry/tensor.h"

struct OrtSession;

namespace ferry {

/// An encoded model on ONNX Runtime's CPU provider, with no optimizer and no pool of memory.
class ReferenceSession {
 public:
  ReferenceSession(const std::string& encoded, int threads);

  /// With `only_numeric`, any other result is an error. Otherwise see analysis::Session.
  std::vector<Tensor> run(const Tensors& inputs, const std::vector<std::string>& outputs,
                          bool only_numeric) const;

 private:
  std::shared_ptr<OrtSession> session_;
};

}  // namespace ferry
