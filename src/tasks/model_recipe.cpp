#include "tasks/model_recipe.h"

#include "base/error.h"
#include "base/log.h"
#include "image/labels.h"
#include "image/recipe.h"
#include "tasks/answer_output.h"
#include "tasks/ultralytics.h"

namespace ferry {
namespace {

std::optional<Recipe> own_recipe(const ModelHeader& header) {
  const auto found = header.metadata.find("ferry.recipe");
  if (found == header.metadata.end()) return ultralytics_recipe(header);
  return about(header.name + ": its ferry.recipe", [&] { return parse_recipe(found->second); });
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
std::optional<Recipe> own_recipe_if_sound(const ModelHeader& header) {
  try {
    return own_recipe(header);
  } catch (const Error& error) {
    log::detail(error.what());
    return std::nullopt;
  }
}

std::vector<std::string> own_labels(const ModelHeader& header) {
  const std::optional<Recipe> recipe = own_recipe_if_sound(header);
  return recipe ? recipe->labels : labels_without_recipe(header);
}

template <typename T>
void replace_if_set(T& field, const T& value) {
  if (value != T()) field = value;
}

/// Applies `meaning`. Changing the task or the head resets the box format and output names.
void restate(Recipe& recipe, const Meaning& meaning) {
  const bool changes_task = meaning.task && meaning.task != recipe.task;
  const bool changes_head = meaning.head != Recipe::Head::automatic &&
                            recipe.head != Recipe::Head::automatic && meaning.head != recipe.head;
  if (changes_task || changes_head) {
    recipe.head = {};
    recipe.boxes = {};
    recipe.outputs = {};
  }
  if (changes_head || (!meaning.answer.empty() && meaning.answer != recipe.outputs.answer &&
                       !recipe.outputs.answer.empty())) {
    recipe.scores = {};
  }
  recipe.task = meaning.task.value_or(recipe.task);
  recipe.origin.names_task |= meaning.task.has_value();
  replace_if_set(recipe.outputs.answer, meaning.answer);
  replace_if_set(recipe.scores, meaning.scores);
  replace_if_set(recipe.head, meaning.head);
  replace_if_set(recipe.boxes.form, meaning.boxes.form);
  replace_if_set(recipe.boxes.units, meaning.boxes.units);
}

/// A recipe given for its preprocessing keeps the task and output settings of the model's own.
void keep_meaning(Recipe& given, Recipe own) {
  if (own.task == Recipe::Task::raw) return;
  restate(own, {states_task(given) ? std::optional(given.task) : std::nullopt, given.outputs.answer,
                given.scores, given.head, given.boxes});
  replace_if_set(own.outputs.boxes, given.outputs.boxes);
  replace_if_set(own.outputs.classes, given.outputs.classes);
  replace_if_set(own.outputs.masks, given.outputs.masks);
  if (given.keypoints.count == 0) given.keypoints = own.keypoints;
  std::tie(given.task, given.outputs, given.scores, given.head, given.boxes) =
      std::tie(own.task, own.outputs, own.scores, own.head, own.boxes);
}

/// Version 1 names no output: it means the first of the best candidates, or for embed, the first.
void name_answer_of_version_1(Recipe& recipe, const ModelHeader& header) {
  if (recipe.origin.version != 1 || !recipe.outputs.answer.empty() || header.outputs.size() < 2)
    return;
  if (recipe.task == Recipe::Task::embed) {
    recipe.outputs.answer = header.outputs.front().name;
  } else if (recipe.task == Recipe::Task::classify || recipe.task == Recipe::Task::segment) {
    const std::vector<TensorInfo> likeliest = likeliest_answers(header, recipe);
    const bool has_rivals = likeliest.size() > (recipe.task == Recipe::Task::segment ? 1 : 0);
    if (has_rivals) recipe.outputs.answer = likeliest.front().name;
  }
}

}  // namespace

Options recipe_options(const std::string& preset_or_path, const std::string& labels_path) {
  Options options;
  if (!preset_or_path.empty()) options.recipe = load_recipe(preset_or_path);
  if (!labels_path.empty()) options.labels = read_label_file(labels_path).names;
  return options;
}

std::vector<std::string> find_labels(const ModelHeader& header, const Options& options) {
  if (!options.labels.empty()) return options.labels;
  if (options.recipe && !options.recipe->labels.empty()) return options.recipe->labels;
  return own_labels(header);
}

std::optional<Recipe> find_recipe(const ModelHeader& header, const Options& options) {
  std::optional<Recipe> recipe = options.recipe ? options.recipe : own_recipe(header);
  if (options.recipe) {
    if (std::optional<Recipe> own = own_recipe_if_sound(header)) {
      name_answer_of_version_1(*own, header);
      keep_meaning(*recipe, std::move(*own));
    }
  } else if (!recipe && options.meaning != Meaning()) {
    recipe = Recipe{.input = Recipe::Input::arrays, .task = Recipe::Task::raw};
  }
  if (!recipe) return std::nullopt;
  if (recipe->labels.empty() || !options.labels.empty())
    recipe->labels = find_labels(header, options);
  name_answer_of_version_1(*recipe, header);
  restate(*recipe, options.meaning);
  validate(*recipe);
  return recipe;
}

std::optional<Recipe> image_recipe(const ModelHeader& header, const Options& options) {
  std::optional<Recipe> recipe = find_recipe(header, options);
  return recipe && recipe->input == Recipe::Input::picture ? recipe : std::nullopt;
}

Recipe require_recipe(const ModelHeader& header, const Options& options) {
  std::optional<Recipe> recipe = find_recipe(header, options);
  if (recipe && recipe->input == Recipe::Input::text)
    refuse("{}: takes texts, not images; give --text, or a .txt file with one on each line",
           header.name);
  if (!recipe || recipe->input != Recipe::Input::picture) {
    refuse(
        "{}: has no recipe for images, so ferry does not know how they were prepared in "
        "training; "
        "give one with --recipe or the recipe option (imagenet, imagenet-stretch, yolo or a JSON "
        "file), or export the model with `ferry export`",
        header.name);
  }
  return std::move(*recipe);
}

Recipe require_text_recipe(const ModelHeader& header, const Options& options) {
  std::optional<Recipe> recipe = find_recipe(header, options);
  if (recipe && recipe->input == Recipe::Input::text) return std::move(*recipe);
  refuse_texts(header);
}

void refuse_texts(const ModelHeader& header) {
  refuse(
      "{}: has no tokenizer, so it takes no texts; export a text model with `ferry export "
      "hf:NAME`, or give a --recipe that names its tokenizer.json",
      header.name);
}

}  // namespace ferry
