// Finds inputs that a model accepts by trying them on it.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "runtime/bench/generated_inputs.h"
#include "runtime/header.h"
#include "verify/samples.h"

namespace ferry::verification {

/// Where samples are tried, and kept with the model's answers.
class Trial {
 public:
  virtual ~Trial() = default;

  /// Throws if the model refuses the inputs.
  virtual Tensors run(const Tensors& inputs) = 0;
  virtual void keep(Sample sample, Tensors outputs) = 0;
  virtual void note(std::string text) = 0;
};

/// Keeps samples at two sizes or more of each free axis, as far as the model accepts them. Returns
/// why it accepted none, or "". The inputs in `fixed` are not generated, but given in every sample.
std::string generate_samples(const graph::Module& module, const ModelHeader& header,
                             const InputShapes& pinned, const Tensors& fixed, int count,
                             Trial& trial);

}  // namespace ferry::verification
