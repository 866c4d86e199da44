// Runs a model on generated inputs before it is served.
#pragma once

#include <optional>
#include <string>

#include "ferry/recipe.h"
#include "runtime/session.h"

namespace ferry::serve {

/// Each is empty if all is well, and else a phrase with the reason.
struct Rehearsal {
  std::string run_problem;    ///< It failed, or gave no finite number.
  std::string batch_problem;  ///< Its rows cannot be joined and split without changing answers.
};

Rehearsal rehearse(const Session& session, const std::optional<Recipe>& recipe);

}  // namespace ferry::serve
