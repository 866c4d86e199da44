#include "deploy/steps.h"

#include <algorithm>

#include "accuracy/accuracy_report.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "compare/report.h"
#include "compare/runner.h"
#include "compare/tolerance.h"
#include "deploy/choice.h"
#include "deploy/race.h"
#include "deploy/report.h"
#include "deploy/targets.h"
#include "passes/fuse/fuse.h"
#include "steps/step.h"

namespace ferry::deployment {
namespace {

using enum Step::Outcome;

Step judged(std::string result, const Accuracy& accuracy) {
  return {"", accuracy.is_within_budget ? passed : declined, std::move(result),
          describe_loss(accuracy)};
}

Step line_of(const OptimizeReport& report) {
  std::string result = "fused " + passes::describe_fusions(report.fused, report.attention_blocks);
  if (!report.left_alone.empty()) result += "; ferry optimize says why not more";
  if (report.fused.empty())
    return {"", skipped, report.left_alone.empty() ? "it has nothing to fuse" : result};
  return {"", outcome_of(report.check), result, verification::describe(report.check)};
}

Step line_of(const OptimizeReport::Half& report) {
  std::string result = fmt::format("float16 in {} of {} nodes", report.half_nodes,
                                   report.half_nodes + report.float_nodes.size());
  if (!report.accuracy.is_within_budget) result += ", past the budget: " + report.accuracy.reason;
  return judged(result, report.accuracy);
}

Step line_of(const PruneReport& report) {
  return judged(fmt::format("{:.2f}x by {}, with {} of {} parameters", report.speedup,
                            report.measure, report.parameters_after, report.parameters_before),
                report.accuracy);
}

Step line_of(const QuantizeReport& report) {
  std::string result = fmt::format("{} int8 in {} of {} layers", report.mode, report.int8_layers,
                                   report.int8_layers + report.float_layers.size());
  if (report.calibration_samples > 0)
    result += fmt::format(", calibrated on {} samples", report.calibration_samples);
  return judged(result, report.accuracy);
}

/// deploy goes on without a step that cannot be done, but not after a failure of ferry's own.
template <typename Options, typename Report>
Made attempt(const steps::Step<Options, Report>& step, const ir::Module& model,
             steps::Context& context, const std::type_identity_t<Options>& options) {
  try {
    OrDeclined<steps::Result<Report>> result = step.run(model, context, options);
    if (!result) return {{step.name, skipped, context.name() + ": " + result.declined().reason}};
    Made made{line_of(result->report)};
    made.step.name = step.name;
    if (made.step.outcome != skipped) made.module = std::move(result->module);
    if constexpr (requires { result->report.warnings; }) made.warnings = result->report.warnings;
    return made;
  } catch (const Error& error) {
    rethrow_if_ours(error);
    return {.step = {step.name, failed, error.what()},
            .warnings = {fmt::format("the step \"{}\" failed: {}", step.name, error.what())}};
  }
}

std::string first_provider(const DeployOptions& options) {
  return options.providers.empty() ? "auto" : options.providers.front();
}

std::string why_not_int8(const ir::Module& module, const verification::Judge& judge) {
  if (verification::is_quantized(module)) return "the model is already quantized";
  if (verification::has_random_operators(module)) {
    return "the model's answers are random, so int8 cannot be judged";
  }
  if (!judge.unchecked().empty()) return "int8 cannot be judged, since " + judge.unchecked();
  if (judge.is_generated()) return "int8 needs samples of your inputs; give some with --data";
  std::size_t rows = 0;
  for (const verification::Sample& sample : judge.all()) rows += sample.rows;
  if (rows >= fewest_samples) return "";
  return fmt::format("int8 needs {} samples or more, and the data has {}; a hundred is better",
                     fewest_samples, rows);
}

}  // namespace

Made simplify_step(ir::Module module, steps::Context& context, const DeployOptions& options) {
  context.simplify(std::move(module), {.shapes = options.shapes, .opset = options.opset},
                   /*on_data=*/true);
  const SimplifyReport& report = context.simplify_report();
  return {.step = {"simplify", outcome_of(report.check),
                   fmt::format("{} nodes to {}", report.before.nodes, report.after.nodes),
                   verification::describe(report.check)},
          .warnings = report.warnings};
}

Made optimize_step(const ir::Module& module, steps::Context& context,
                   const DeployOptions& options) {
  if (!target_named(options.target).takes_fused) {
    return {{"optimize", skipped, options.target + " cannot run ONNX Runtime's fused operators"}};
  }
  OptimizeOptions chosen{.threads = options.threads};
  const std::vector<std::string> places =
      options.target.empty() ? providers_to_try(options) : std::vector{options.target};
  if (std::ranges::count(places, "cuda") > 0) chosen.target = "cuda";
  if (options.target == "tensorrt") chosen.target = options.target;
  return attempt(steps::optimize_step, module, context, chosen);
}

Made half_step(const ir::Module& module, steps::Context& context, const DeployOptions& options) {
  const Target& target = target_named(options.target);
  if (!target.takes_fp16) return {{"fp16", skipped, options.target + " takes the float32 model"}};
  // If fp16 could be the one kept, check every sample for overflow.
  const bool may_be_kept = !options.precisions.empty() || target.is_gpu ||
                           !std::ranges::all_of(providers_to_try(options), is_on_cpu);
  Made made = attempt(steps::half_step, module, context,
                      {.most_samples = may_be_kept ? SIZE_MAX : 16, .threads = options.threads});
  const bool is_forced = options.force && options.precisions == std::vector<std::string>{"fp16"};
  if (made.step.outcome == declined && !is_forced) made.module.reset();
  return made;
}

Made prune_step(const ir::Module& module, steps::Context& context, const DeployOptions& options) {
  if (const std::string& why = context.judge().unchecked(); !why.empty()) {
    return {{"prune", skipped, "pruning cannot be judged, since " + why}};
  }
  return attempt(steps::prune_step, module, context,
                 {.speedup = options.speedup,
                  .measure = options.target.empty() ? "time" : "flops",
                  .curve_points = 1,
                  .provider = first_provider(options),
                  .threads = options.threads});
}

Made quantize_step(const ir::Module& module, steps::Context& context,
                   const DeployOptions& options) {
  if (std::string why = why_not_int8(module, context.judge()); !why.empty())
    return {{"quantize", skipped, std::move(why)}};
  // No ARM saturates, so one form suits both.
  const std::string target = options.target == "armv7"     ? "aarch64"
                             : options.target == "windows" ? "x86_64"
                                                           : options.target;
  return attempt(
      steps::quantize_step, module, context,
      {.target = target, .provider = first_provider(options), .threads = options.threads});
}

Step::Outcome outcome_of(const Comparison& comparison) {
  return comparison.verdict == Comparison::Verdict::agrees ? passed : unchecked;
}

}  // namespace ferry::deployment
