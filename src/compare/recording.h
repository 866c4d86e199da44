// Runs a model on all the samples that the settings call for.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compare/runner.h"
#include "data/samples.h"
#include "ir/graph.h"

namespace ferry::verification {

struct Answer {
  Sample sample;
  Tensors outputs;
  /// For a rescaled sample: the blank outputs that it made vary. The others may overflow there.
  std::set<std::string> only_for;
};

struct Recording {
  std::vector<Answer> answers;
  std::vector<std::string> notes;
  std::string failure;  ///< Why there are no answers, or why they show nothing.
};

/// Refuses data or shapes that do not suit the model. A model that cannot be run is no error.
Recording record(const ir::Module& module, const std::string& name, const SampleSettings& settings,
                 const Engine& engine);

}  // namespace ferry::verification
