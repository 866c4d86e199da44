#include "passes/simplify/simplify.h"

#include "analysis/onnx/standard.h"
#include "base/error.h"
#include "compare/reference.h"
#include "compare/shipping.h"
#include "ir/onnx/io.h"
#include "passes/simplify/faults.h"
#include "passes/simplify/interface.h"
#include "passes/simplify/spell_out.h"

namespace ferry::passes {
namespace {

using ir::Module;

SimplifyReport::Summary summarize(const Module& module) {
  SimplifyReport::Summary summary{.bytes = ir::serialized_size(module), .opset = module.opset()};
  for (const Node* node : module.graph().all_nodes()) {
    const bool has_own_domain = !node->domain().empty() && node->domain() != "ai.onnx";
    ++summary.operators[has_own_domain ? node->domain() + "." + node->op() : node->op()];
    ++summary.nodes;
  }
  return summary;
}

/// Gives the model the shapes that were asked for, and records its answers at those.
verification::Reference reshape_and_run(Module& module, const std::string& name,
                                        const SimplifyOptions& options) {
  const verification::Engine engine = {.threads = options.threads};
  const verification::SampleSettings settings = {.data = options.data,
                                                 .given = options.samples,
                                                 .shapes = options.test_shapes,
                                                 .recipe = options.recipe,
                                                 .count = options.sample_count};
  if (options.shapes.empty()) return {module, settings, engine, name};

  const Module as_it_came = module.clone();
  about(name, [&] { set_input_shapes(module, options.shapes); });
  verification::Reference reference(module, settings, engine, name);
  if (!reference.has_run() && verification::Reference(as_it_came, {}, engine, name).has_run()) {
    refuse("{} runs as it is, but not with the shapes given: {}", name, reference.unchecked());
  }
  return reference;
}

/// Functions that cannot be inlined, or whose inlining changes the answers, are kept.
void inline_if_safe(Module& module, const verification::Reference& reference,
                    SimplifyReport& report) {
  std::string fault;
  try {
    Module inlined = analysis::inline_functions(module);
    const Comparison comparison = reference.compare(inlined);
    if (comparison.verdict != Comparison::Verdict::differs) {
      module = std::move(inlined);
      report.rewrites.emplace(inlining_step, 1);
      return;
    }
    fault = comparison.reason;
  } catch (const Error& error) {
    rethrow_if_ours(error);
    fault = error.what();
  }
  report.left_out.push_back({std::string(inlining_step), "", fault});
}

/// A downgrade may be possible only once constants are folded, and an upgrade adds nodes that fold.
/// So the rules run on both sides of the conversion.
Checked convert_and_rewrite(const Module& module, std::int64_t opset, const RewritePlan& plan,
                            const verification::Reference& reference) {
  Checked first = rewrite_and_check(module, plan, reference);
  if (opset == 0 || opset == module.opset()) return first;
  const Module spelled_out = spell_out_newer_than(first.rewritten.module, opset);
  Checked second = rewrite_and_check(analysis::convert_opset(spelled_out, opset), plan, reference);
  if (second.comparison.verdict == Comparison::Verdict::differs) {
    fail(
        "converting it from opset {} to {} changes its answers: {}; keep its opset, or try another",
        module.opset(), opset, second.comparison.reason);
  }
  std::vector<RuleUse>& steps = second.rewritten.steps;
  steps.insert(steps.begin(), first.rewritten.steps.begin(), first.rewritten.steps.end());
  second.left_out.insert(second.left_out.begin(), first.left_out.begin(), first.left_out.end());
  return second;
}

}  // namespace

Simplified simplify(Module module, const std::string& name, const SimplifyOptions& options,
                    Purpose purpose) {
  SimplifyReport report{.before = summarize(module)};
  const RewritePlan plan = {.skipped_rules = skipped_rules(module, options, report.warnings),
                            .largest_folded_bytes = options.largest_folded_bytes,
                            .logs = true};
  about(name, [&] {
    cut_at(module, options.outputs);
    drop_outputs(module, options.unused_outputs);
  });
  if (!options.mutable_initializers) freeze_initializers(module);
  const verification::Reference reference = reshape_and_run(module, name, options);
  if (!module.info.functions.empty() && !plan.skipped_rules.contains(inlining_step)) {
    inline_if_safe(module, reference, report);
  }

  Checked result =
      about(name, [&] { return convert_and_rewrite(module, options.opset, plan, reference); });
  if (result.comparison.verdict == Comparison::Verdict::differs) {
    fail("{}: even with no rewrite made, it differs from itself: {}", name,
         result.comparison.reason);
  }
  if (purpose == Purpose::to_ship) {
    check_default_run(result.rewritten.module, reference, report.warnings);
  }
  report.after = summarize(result.rewritten.module);
  for (const RuleUse& step : result.rewritten.steps) ++report.rewrites[std::string(step.rule)];
  report.left_out.insert(report.left_out.end(), result.left_out.begin(), result.left_out.end());
  report.check = std::move(result.comparison);
  for (const Value* output : result.rewritten.module.graph().outputs()) {
    if (output->declaration()) continue;
    report.warnings.push_back(fmt::format(
        "the type of output \"{}\" is not known, and some tools need it", output->name()));
  }
  if (result.rewritten.ran_out_of_sweeps) {
    report.warnings.emplace_back("rules still applied in the last sweep; a second run may do more");
  }
  return {std::move(result.rewritten.module), std::move(report)};
}

}  // namespace ferry::passes
