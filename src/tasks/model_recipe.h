// The recipe and labels that apply to a model, once the user's options have had their say.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/model.h"
#include "ferry/recipe.h"
#include "model_file/header.h"

namespace ferry {

/// Options that hold what `--recipe` and `--labels` name. Either may be empty.
Options recipe_options(const std::string& preset_or_path, const std::string& labels_path);

/// The first that there are of the options', the options' recipe's, and the model's own.
std::vector<std::string> find_labels(const ModelHeader& header, const Options& options);

/// The options' recipe, or else the model's own, with the labels that find_labels() gives. What it
/// leaves open of the outputs' meaning is the model's own, and the options' meaning goes over both.
std::optional<Recipe> find_recipe(const ModelHeader& header, const Options& options);

/// The same, if it says how images are prepared.
std::optional<Recipe> image_recipe(const ModelHeader& header, const Options& options);

/// The same, for work on images: without a recipe it says so, and does not guess.
Recipe require_recipe(const ModelHeader& header, const Options& options);

}  // namespace ferry
