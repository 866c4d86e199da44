#include "steps/simplify.h"

#include "accuracy/stored_recipe.h"
#include "analysis/read.h"
#include "data/sources.h"
#include "passes/simplify/simplify.h"
#include "steps/model_output.h"

namespace ferry {

SimplifyReport steps::simplify_to_file(ir::Module module, const std::filesystem::path& input,
                                       const std::filesystem::path& output,
                                       const SimplifyOptions& options, OutputWriter writer) {
  using enum ir::ExternalData;
  verification::protect_data(writer, options.data, options.recipe);
  const ModelOutput destination(output, input, module, ModelOutput::Change::exact,
                                std::move(writer), options.external_data ? always : as_needed);
  passes::Simplified result =
      passes::simplify(std::move(module), input.empty() ? "the model" : input.string(), options);
  verification::store_recipe(result.module, input.empty() ? "the model" : input.string(),
                             {.recipe = options.recipe});
  result.report.after.bytes = destination.write(result.module);
  return result.report;
}

SimplifyReport simplify(const std::filesystem::path& input, const std::filesystem::path& output,
                        const SimplifyOptions& options) {
  return steps::simplify_to_file(analysis::read_model(input), input, output, options);
}

}  // namespace ferry
