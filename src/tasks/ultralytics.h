// Ultralytics' exporters, and YOLOv5's, describe a model in its metadata, as Python's str() would.
#pragma once

#include <functional>
#include <optional>

#include "ferry/recipe.h"
#include "model_file/header.h"

namespace ferry {

/// What their own predictors do for this model. Nothing if it is not one of theirs.
std::optional<Recipe> ultralytics_recipe(const ModelHeader& header);

/// Their NMS is a loop over the batch, which the export unrolls: later images get no boxes,
/// although the axis is declared dynamic. Returns the unrolled batch size, or 0 for no limit.
std::size_t ultralytics_batch_limit(const ModelHeader& header);

/// Runs no more rows at a time than such a limit.
Tensors run_within_batch_limit(const Tensors& inputs, std::size_t limit,
                               const std::function<Tensors(const Tensors&)>& run);

/// Refuses a model whose rows hold more than the task reads, such as keypoints or angles.
void refuse_other_ultralytics_task(const ModelHeader& header, Recipe::Task wanted);

}  // namespace ferry
