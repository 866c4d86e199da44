#pragma once

#include "ferry/evaluate.h"
#include "ferry/options.h"

namespace ferry::evaluation {

struct Entrant {
  std::filesystem::path file;
  std::string name;
  Options options;  ///< How it is run. What its outputs mean comes from EvaluateOptions.
};

/// For one or two models. It writes no file.
EvaluateReport evaluate_all(const std::vector<Entrant>& entrants, const EvaluateOptions& options);

}  // namespace ferry::evaluation
