// The recipe and labels that apply to a model, after the user's options override its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/options.h"
#include "ferry/recipe.h"
#include "model_file/header.h"

namespace ferry {

/// Options that hold what `--recipe` and `--labels` name. Either may be empty.
Options recipe_options(const std::string& preset_or_path, const std::string& labels_path);

/// The options' labels, else those of the options' recipe, else the model's own.
std::vector<std::string> find_labels(const ModelHeader& header, const Options& options);

/// The options' recipe, or else the model's own, with find_labels()'s labels. Output settings that
/// it leaves unset come from the model's recipe, and `options.meaning` overrides both.
std::optional<Recipe> find_recipe(const ModelHeader& header, const Options& options);

/// The same, if it says how images are prepared.
std::optional<Recipe> image_recipe(const ModelHeader& header, const Options& options);

/// The same, but refuses a model without one instead of guessing.
Recipe require_recipe(const ModelHeader& header, const Options& options);

/// Likewise, for texts.
Recipe require_text_recipe(const ModelHeader& header, const Options& options);
[[noreturn]] void refuse_texts(const ModelHeader& header);

}  // namespace ferry
