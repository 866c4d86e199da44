// Some models make ONNX Runtime abort or fault, where it should have returned an error.
#pragma once

namespace ferry {

/// From now on, a crash says whose it is. One of ONNX Runtime's, during a ModelCall, ends the
/// process with status 1. Signals belong to a program, so only the command line asks for this.
void explain_model_crashes();

/// Lives as long as a call in which ONNX Runtime loads or runs a model.
class ModelCall {
 public:
  ModelCall();
  ModelCall(const ModelCall&) = delete;
  ModelCall& operator=(const ModelCall&) = delete;
  ~ModelCall();
};

}  // namespace ferry
