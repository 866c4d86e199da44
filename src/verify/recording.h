// Runs a model on all the samples that the settings call for.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "verify/runner.h"
#include "verify/samples.h"

namespace ferry::verification {

struct Answer {
  Sample sample;
  Tensors outputs;
};

struct Recording {
  std::vector<Answer> answers;
  std::vector<std::string> notes;
  std::string failure;  ///< Why there are no answers.
};

/// Refuses data or shapes that do not suit the model. A model that cannot be run is no error.
Recording record(const graph::Module& module, const std::string& name,
                 const SampleSettings& settings, const Engine& engine);

}  // namespace ferry::verification
