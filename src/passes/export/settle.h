// Completes an export's recipe with what its graph and its answers show.
#pragma once

#include "compare/recording.h"
#include "model_file/header.h"

namespace ferry::passes {

/// Names the output that holds the answer, says whether its scores are logits, and for a detector
/// states the layout if just one fits every answer. Refuses outputs that do not suit the task.
Recipe settled(Recipe recipe, const ModelHeader& header, const verification::Recording& recording);

}  // namespace ferry::passes
