#include "model/pipeline/run_texts.h"

#include <algorithm>

#include "base/error.h"
#include "model/text_feeder.h"
#include "tasks/model_recipe.h"

namespace ferry {

void run_texts(const std::filesystem::path& model, const Options& options,
               std::span<const NamedText> texts, const RunSettings& settings,
               const Reporter& report) {
  constexpr std::size_t sorted_at_once = 2048;
  const ModelFile file(model);
  const Recipe recipe = require_text_recipe(file.header(), options);
  const TextFeeder feeder(file.header(), recipe);
  std::optional<OutputReader> reader;
  if (!settings.raw && recipe.task != Recipe::Task::raw) reader.emplace(file.header(), recipe);
  const std::unique_ptr<Backend> backend = open_backend(file, options);

  while (!texts.empty()) {
    std::vector<RunResult> results(std::min(sorted_at_once, texts.size()));
    std::vector<Tokens> tokens;
    std::vector<RunResult*> waiting;
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i].input = texts[i].name;
      attempt(results[i], [&] {
        tokens.push_back(feeder.prepare(texts[i].view()));
        waiting.push_back(&results[i]);
      });
    }
    const auto take = [&](std::size_t index, const Outcome& outcome) {
      RunResult& result = *waiting[index];
      attempt(result, [&] {
        if (outcome.error) throw Error(*outcome.error);
        if (reader)
          return result.answers.push_back(reader->read(outcome.outputs, {}, settings.answer));
        result.outputs = summarize(file.header(), outcome.outputs);
      });
    };
    feeder.run([&](const Tensors& inputs) { return backend->run(inputs); }, tokens, take,
               reader ? settings.batch : 1);
    std::ranges::for_each(results, report);
    texts = texts.subspan(results.size());
  }
}

}  // namespace ferry
