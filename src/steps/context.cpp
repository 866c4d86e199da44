#include "steps/context.h"

#include "accuracy/stored_recipe.h"
#include "passes/common/trial.h"
#include "passes/simplify/simplify.h"

namespace ferry::steps {

Context::Context(std::string name, AccuracyOptions accuracy, int threads, Use use)
    : name_(std::move(name)), accuracy_(std::move(accuracy)), threads_(threads), use_(use) {}

void Context::simplify(ir::Module original, SimplifyOptions options, bool on_data) {
  options.threads = threads_;
  if (on_data) {
    verification::SampleSettings samples = samples_for(original);
    options.data = std::move(samples.data);
    options.samples = std::move(samples.given);
    options.recipe = std::move(samples.recipe);
    if (is_alone() && options.shapes.empty()) original_ = original.clone();
  }
  passes::Simplified result = passes::simplify(std::move(original), name_, options);
  simplified_ = std::move(result.module);
  simplify_report_ = std::move(result.report);
  verification::store_recipe(simplified_, name_, verification::recipe_options_of(accuracy_));
  if (!is_alone()) accuracy_.recipe.reset();  // The model has it now, with its labels.
}

verification::SampleSettings Context::samples_for(const ir::Module& module) const {
  return passes::samples_for_checks(module, name_, accuracy_);
}

const verification::Judge& Context::judge() {
  if (!judge_) judge_.emplace(simplified_, accuracy_, threads_, name_);
  return *judge_;
}

const verification::Judge& Context::require_judge(bool force) {
  if (is_alone()) passes::require_evidence(judge(), force, name_);
  return judge();
}

std::vector<std::string> Context::warnings() const {
  std::vector<std::string> all = simplify_report_.warnings;
  if (judge_) std::ranges::copy(judge_->warnings(), std::back_inserter(all));
  return all;
}

}  // namespace ferry::steps
