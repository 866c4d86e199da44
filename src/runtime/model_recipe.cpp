#include "runtime/model_recipe.h"

#include "base/error.h"
#include "base/log.h"
#include "image/labels.h"
#include "image/recipe.h"
#include "runtime/tasks/ultralytics.h"

namespace ferry {
namespace {

std::optional<Recipe> own_recipe(const ModelHeader& header) {
  const auto found = header.metadata.find("ferry.recipe");
  if (found == header.metadata.end()) return ultralytics_recipe(header);
  return about(header.name + ": its ferry.recipe",
               [&] { return Recipe::from_json(found->second); });
}

std::vector<std::string> labels_without_recipe(const ModelHeader& header) {
  const auto found = header.metadata.find("ferry.labels");
  if (found == header.metadata.end()) return {};
  try {
    return stored_labels_from_json(found->second);
  } catch (const Error& error) {
    log::warning(fmt::format("{}: its ferry.labels is left out: {}", header.name, error.what()));
    return {};
  }
}

/// A recipe that the user replaces may be damaged: that is one reason to replace it.
std::vector<std::string> own_labels(const ModelHeader& header) {
  try {
    const std::optional<Recipe> recipe = own_recipe(header);
    return recipe ? recipe->labels : labels_without_recipe(header);
  } catch (const Error& error) {
    log::detail(error.what());
    return {};
  }
}

}  // namespace

Options recipe_options(const std::string& preset_or_path, const std::string& labels_path) {
  Options options;
  if (!preset_or_path.empty()) options.recipe = Recipe::load(preset_or_path);
  if (!labels_path.empty()) options.labels = read_labels(labels_path);
  return options;
}

std::vector<std::string> find_labels(const ModelHeader& header, const Options& options) {
  if (!options.labels.empty()) return options.labels;
  if (options.recipe && !options.recipe->labels.empty()) return options.recipe->labels;
  return own_labels(header);
}

std::optional<Recipe> find_recipe(const ModelHeader& header, const Options& options) {
  std::optional<Recipe> recipe = options.recipe ? options.recipe : own_recipe(header);
  if (!recipe) return std::nullopt;
  if (options.recipe || !options.labels.empty()) recipe->labels = find_labels(header, options);
  validate(*recipe);
  return recipe;
}

Recipe require_recipe(const ModelHeader& header, const Options& options) {
  std::optional<Recipe> recipe = find_recipe(header, options);
  if (!recipe) {
    refuse(
        "{}: has no recipe, so ferry does not know how its pictures were prepared in training; "
        "give one with --recipe or the recipe option (imagenet, imagenet-stretch, yolo or a JSON "
        "file), or export the model with `ferry export`",
        header.name);
  }
  return std::move(*recipe);
}

}  // namespace ferry
