// Ultralytics' exporters, and YOLOv5's, describe a model in its metadata, as Python's str() would.
#pragma once

#include <optional>

#include "ferry/recipe.h"
#include "runtime/header.h"

namespace ferry {

/// What their own predictors do for this model. Nothing if it is not one of theirs.
std::optional<Recipe> ultralytics_recipe(const ModelHeader& header);

/// Refuses a model whose rows hold more than boxes and masks, such as keypoints or angles.
void refuse_other_ultralytics_task(const ModelHeader& header);

}  // namespace ferry
