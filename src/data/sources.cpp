#include "data/sources.h"

#include "data/data.h"
#include "data/labelling.h"

namespace ferry::verification {

void protect_model(OutputWriter& writer, const std::filesystem::path& path,
                   const ir::Module& module) {
  writer.protect(path, "the model itself");
  for (const auto& file : module.info.weight_files) writer.protect(file, "the model's weights");
}

void protect_data(OutputWriter& writer, const std::vector<std::string>& data,
                  const std::optional<Recipe>& recipe) {
  for (const auto& file : files_in_data(data)) writer.protect(file, "part of the data");
  for (const auto& file : tables_in(data)) writer.protect(file, "the data's labels");
  if (recipe) writer.protect(recipe->origin.file, "the recipe");
}

void protect_data(OutputWriter& writer, const AccuracyOptions& options) {
  protect_data(writer, options.data, options.recipe);
  protect_data(writer, options.test_data, {});
  for (const std::string& file : options.labels) writer.protect(file, "the labels");
}

}  // namespace ferry::verification
