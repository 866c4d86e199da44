#include "accuracy/stored_recipe.h"

#include "base/error.h"
#include "base/json.h"
#include "data/interface.h"
#include "data/labelling.h"
#include "model/image_feeder.h"
#include "tasks/answer_output.h"
#include "tasks/model_recipe.h"

namespace ferry::verification {

Options recipe_options_of(const AccuracyOptions& options) {
  Options chosen = recipe_options("", sort_label_files(options.labels).names);
  chosen.recipe = options.recipe;
  chosen.meaning = options.meaning;
  return chosen;
}

void store_recipe(ir::Module& module, const std::string& name, const Options& options) {
  if (!options.recipe && options.labels.empty() && options.meaning == Meaning()) return;
  const ModelHeader header = header_of(module, name);
  const std::optional<Recipe> recipe = find_recipe(header, options);
  if (!recipe) {
    return module.info.set_metadata("ferry.labels",
                                    Json{{"version", 1}, {"labels", options.labels}}.dump());
  }
  if (options.recipe && recipe->input == Recipe::Input::picture && header.inputs.size() == 1) {
    const ImageFeeder suits_the_model(header, *recipe);
  }
  about(name, [&] { check_output_names(header.outputs, *recipe); });
  module.info.set_metadata("ferry.recipe", recipe->to_json());
  std::erase_if(module.info.metadata,
                [](const auto& entry) { return entry.first == "ferry.labels"; });
}

}  // namespace ferry::verification
