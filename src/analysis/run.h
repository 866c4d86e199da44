// Running the IR on ONNX Runtime's CPU provider, with its optimizer off.
#pragma once

#include <memory>
#include <vector>

#include "analysis/shapes.h"
#include "ferry/tensor.h"

namespace ferry::analysis {

/// A session that reads the module's large weights where they lie, so it costs no copy of them and
/// has no limit of 2 GB. It does not refer to the module once it is made. What ONNX Runtime
/// refuses is thrown as an Error of kind `failed`.
class Session {
 public:
  /// `outputs` are any values of the main graph; none means the graph's own. 0 threads means all.
  explicit Session(const Module& module, const std::vector<const Value*>& outputs = {},
                   int threads = 0);
  ~Session();

  /// The outputs, in order. A sequence of tensors is given as its elements flattened end to end,
  /// strings as their bytes with a zero after each, and anything else as an empty tensor.
  std::vector<Tensor> run(const Tensors& inputs) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Computes single nodes from constants. It keeps one session for each kind of node, so that
/// thousands of nodes cost little.
class Evaluator {
 public:
  Evaluator();
  ~Evaluator();

  /// `inputs` and the result match the node's inputs and outputs; those left out are ignored.
  /// Throws if ONNX Runtime cannot run it, or if an output is not a numeric tensor.
  std::vector<Tensor> evaluate(const Node& node, const std::vector<Tensor>& inputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ferry::analysis
