// Stores the recipe, labels and task that a step was given in the model that it writes.
#pragma once

#include <string>

#include "ferry/accuracy.h"
#include "ferry/options.h"
#include "ir/graph.h"

namespace ferry::verification {

/// The recipe, the class names and the meaning among a step's options.
Options recipe_options_of(const AccuracyOptions& options);

/// Does nothing if the options say nothing. Refuses a recipe that the model's input cannot take.
void store_recipe(ir::Module& module, const std::string& name, const Options& options);

}  // namespace ferry::verification
