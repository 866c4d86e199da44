#include "passes/prune/prune.h"

#include "steps/on_files.h"

namespace ferry::steps {
namespace {

OrDeclined<Result<PruneReport>> run(const ir::Module& model, Context& context,
                                    const PruneOptions& options) {
  const auto why_not = about(context.name(), [&] { return passes::why_not_prune(model); });
  if (why_not) return *why_not;
  const verification::Judge& judge = context.require_judge(options.force);
  // No data is a usage error for the command; in deploy, the pass declines.
  if (judge.is_generated() && context.is_alone())
    refuse("{}: {}", context.name(), passes::pruning_needs_data);
  OrDeclined<passes::Pruned> pruned = passes::prune(model, judge, options, context.name());
  if (!pruned) return pruned.declined();
  return Result<PruneReport>{std::move(pruned->module), std::move(pruned->report)};
}

}  // namespace

constinit const Step<PruneOptions, PruneReport> prune_step = {"prune", run, passes::check_options,
                                                              passes::refuse_pruning_if_quantized};

}  // namespace ferry::steps

ferry::PruneReport ferry::prune(const std::filesystem::path& input,
                                const std::filesystem::path& output, const PruneOptions& options) {
  return run_on_files(steps::prune_step, input, output, options);
}
