// Warms a model up on generated inputs, measures its cost, and checks that batching is safe.
#pragma once

#include <optional>
#include <string>

#include "backends/backend.h"
#include "ferry/recipe.h"
#include "serve/cost.h"

namespace ferry::serve {

/// A problem is empty if all is well, and else a phrase with the reason.
struct Warmup {
  Tensors row;                ///< The inputs of one request.
  Cost cost_of_element;       ///< Of a run, for each element of its inputs.
  std::string run_problem;    ///< It failed, or gave no finite number.
  std::string batch_problem;  ///< Its rows cannot be joined and split without changing answers.
};

/// Each backend runs only the shapes that it will mostly get, since it may repack its weights for a
/// batch. The two may be the same object.
Warmup warm_up(const Backend& for_lone_requests, const Backend& for_batches,
               const std::optional<Recipe>& recipe);

}  // namespace ferry::serve
