// Finds inputs that a model accepts by trying them on it.
#pragma once

#include <string>
#include <vector>

#include "bench/generated_inputs.h"
#include "data/samples.h"
#include "ir/graph.h"
#include "model_file/header.h"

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

struct Generation {
  InputShapes pinned;
  Tensors fixed;     ///< These inputs are not generated, but given in every sample.
  Tensors patterns;  ///< Float inputs repeat these, in place of noise.
  int count = 0;     ///< The least number of samples.
};

/// Keeps samples at two sizes or more of each dynamic axis, as far as the model accepts them.
/// Returns why it accepted none, or "".
std::string generate_samples(const ir::Module& module, const ModelHeader& header,
                             const Generation& wanted, Trial& trial);

/// "generated image [1,3,224,224]"
std::string title_for(const InputShapes& shapes);

}  // namespace ferry::verification
