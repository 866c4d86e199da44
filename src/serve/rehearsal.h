// Runs a model on generated inputs before it is served.
#pragma once

#include <optional>
#include <string>

#include "backends/backend.h"
#include "ferry/recipe.h"
#include "serve/cost.h"

namespace ferry::serve {

/// A problem is empty if all is well, and else a phrase with the reason.
struct Rehearsal {
  Tensors row;                ///< The inputs of one request.
  Cost cost_of_element;       ///< Of a run, for each element of its inputs.
  std::string run_problem;    ///< It failed, or gave no finite number.
  std::string batch_problem;  ///< Its rows cannot be joined and split without changing answers.
};

/// Each session runs only what it will mostly be given, since one may pack its weights once more
/// for a batch. They may be the same.
Rehearsal rehearse(const Backend& for_lone_requests, const Backend& for_batches,
                   const std::optional<Recipe>& recipe);

}  // namespace ferry::serve
