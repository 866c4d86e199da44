// Fusing, and then either timing or converting to float16.

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "compare/shipping.h"
#include "ir/onnx/io.h"
#include "passes/common/trial.h"
#include "passes/fuse/fuse.h"
#include "passes/half/half.h"
#include "steps/level.h"
#include "steps/on_files.h"

namespace ferry::steps {
namespace {

using ir::Module;
using namespace passes;
using fusion::Target;

void check_request(const OptimizeOptions& options) {
  check_options({.target = options.target, .skip = options.skip});

  if (options.threads < 0) refuse("threads is {}, expected 0 or more", options.threads);
  if (!options.fp16 && !options.keep_float.empty()) refuse("--keep-float is for --fp16");
  if (options.level.empty()) return;
  const bool is_basic = level_named(options.level) == Options::Optimization::basic;
  const Target target = fusion::target_named(options.target);
  if (target == Target::tensorrt) {
    refuse("--level adds operators that TensorRT cannot run; its engine cache is its fast start");
  }
  if (!is_basic && (options.fp16 || target != Target::cpu)) {
    refuse("--level {} ties a model to the CPU's float32 kernels; with {}, use --level basic",
           options.level, options.fp16 ? "--fp16" : "--target " + options.target);
  }
}

std::string what_was_found(const SimplifyReport::Summary& summary) {
  constexpr std::size_t most_named = 6;
  std::vector<std::pair<std::string, std::size_t>> counts(summary.operators.begin(),
                                                          summary.operators.end());
  std::ranges::stable_sort(counts, [](auto& a, auto& b) { return a.second > b.second; });
  std::string text;
  for (std::size_t i = 0; i < counts.size() && i < most_named; ++i) {
    text += fmt::format("{}{} {}", i == 0 ? " (" : ", ", counts[i].second, counts[i].first);
  }
  if (!counts.empty()) text += counts.size() > most_named ? ", ...)" : ")";
  return fmt::format("found no attention, layer normalization or GELU to fuse in its {}{}",
                     counted(summary.nodes, "node"), text);
}

OrDeclined<Result<OptimizeReport::Half>> convert_to_half(const Module& model, Context& context,
                                                         const steps::HalfOptions& options) {
  OrDeclined<Halved> halved =
      to_half(model, context.require_judge(options.force),
              {options.keep_float, options.most_samples, options.threads}, context.name());
  if (!halved) return halved.declined();
  return Result<OptimizeReport::Half>{std::move(halved->module), std::move(halved->report)};
}

class Optimization {
 public:
  Optimization(const Module& model, Context& context, const OptimizeOptions& options)
      : options_(options),
        context_(context),
        name_(context.name()),
        model_(model),
        samples_(context.samples_for(model)),
        fuser_(model, {options.target, options.skip, samples_, options.threads}, name_) {}

  OrDeclined<Result<OptimizeReport>> run() && {
    const SimplifyReport& simplify_report = context_.simplify_report();
    report_ = {.target = options_.target,
               .level = options_.level,
               .nodes_before = simplify_report.before.nodes};
    fuse({});
    if (report_.fused.empty() && report_.left_alone.empty() && options_.skip.empty()) {
      report_.nothing_to_fuse = what_was_found(simplify_report.after);
    }
    const bool is_changed = !report_.fused.empty() || !options_.level.empty();
    if (options_.fp16) {
      if (const std::optional<Declined> declined = convert()) return *declined;
    } else if (is_changed && context_.is_alone() &&
               fusion::target_named(options_.target) == Target::cpu &&
               report_.check.verdict == Comparison::Verdict::agrees) {
      keep_what_is_no_slower();
    }
    if (is_changed && !options_.fp16) {
      check_default_run(result_, fuser_.reference(), report_.warnings);
    }
    report_.nodes_after = result_.graph().all_nodes().size();
    report_.bytes_after = ir::serialized_size(result_);
    return Result<OptimizeReport>{std::move(result_), std::move(report_)};
  }

 private:
  void fuse(const std::vector<std::string>& skipped) {
    Fused fused = fuser_.fuse(skipped);
    result_ = std::move(fused.module);
    report_.attention_blocks = fused.attention_blocks;
    report_.fused = fused.counts;
    report_.left_alone = fused.left_alone;
    report_.check = fused.counts.empty() ? context_.simplify_report().check : fused.check;
    if (options_.level.empty()) return;
    result_ =
        about(name_, [&] { return optimized_by_runtime(result_, level_named(options_.level)); });
    report_.check = fuser_.reference().compare(result_);
    if (report_.check.verdict == Comparison::Verdict::differs) {
      fail("{}: ONNX Runtime's optimizer changes its answers at level {}: {}; try a lower level",
           name_, options_.level, report_.check.reason);
    }
  }

  std::optional<Declined> convert() {
    auto halved = half_step.run(
        result_, context_,
        {.keep_float = options_.keep_float, .force = options_.force, .threads = options_.threads});
    if (!halved) return halved.declined();
    const verification::Judge& judge = context_.judge();
    if (judge.is_generated()) {
      report_.warnings.emplace_back(
          "overflow was looked for on generated inputs only; give real ones with --data");
    }
    result_ = std::move(halved->module);
    Accuracy& accuracy = halved->report.accuracy;
    const Accuracy here = judge.judge(about(name_ + ": its float16 form does not load",
                                            [&] { return open_runner(result_, engine()); }));
    if (here.budget_used > accuracy.budget_used) accuracy = here;
    if (!accuracy.is_within_budget) {
      report_.objections.push_back("it is past the budget: " + accuracy.reason);
    }
    report_.fp16 = std::move(halved->report);
    return std::nullopt;
  }

  verification::Engine engine() const { return {options_.provider, options_.threads}; }

  /// The user's first sample; or else generated inputs of the usual sizes, or of any that run.
  Tensors inputs_to_time() const {
    if (samples_.data.empty() && samples_.given.empty()) {
      if (auto inputs = usual_inputs(model_, options_.threads)) return *inputs;
    }
    verification::SampleSettings first = samples_;
    first.adds_other_sizes = false;
    return record(model_, name_, first, {.threads = options_.threads})
        .answers.at(0)
        .sample.inputs();
  }

  bool is_slower(const Tensors& inputs) {
    const Module& before = context_.baseline();
    report_.timing =
        time_against(least_speedup, [&] { return time_both(before, result_, inputs, engine()); });
    return report_.timing->speedup() < least_speedup;
  }

  /// Drops one kind of fusion at a time, likeliest culprit first, until the model is no slower.
  void keep_what_is_no_slower() {
    const Tensors inputs = inputs_to_time();
    std::vector<std::string> suspects = {"residual_layer_norm", "attention", "embedding_layer_norm",
                                         "bias_gelu",           "gelu",      "layer_norm"};
    std::erase_if(suspects, [&](const std::string& name) { return !report_.fused.contains(name); });
    if (options_.force || !options_.level.empty()) suspects.clear();
    std::vector<std::string> skipped;
    std::vector<OptimizeReport::LeftAlone> given_up;
    while (is_slower(inputs)) {
      const std::string fault = fmt::format("slower on this machine, at {:.2f} times the speed",
                                            report_.timing->speedup());
      if (skipped.size() == suspects.size()) {
        report_.objections.push_back("it is " + fault);
        break;
      }
      skipped.push_back(suspects[skipped.size()]);
      given_up.push_back(
          {skipped.back(), "", "with it the model is " + fault + "; --force keeps it"});
      fuse(skipped);
    }
    report_.left_alone.insert(report_.left_alone.begin(), given_up.begin(), given_up.end());
  }

  const OptimizeOptions& options_;
  Context& context_;
  const std::string name_;
  const Module& model_;
  const verification::SampleSettings samples_;
  Fuser fuser_;
  Module result_;
  OptimizeReport report_;
};

OrDeclined<Result<OptimizeReport>> run(const Module& model, Context& context,
                                       const OptimizeOptions& options) {
  return Optimization(model, context, options).run();
}

}  // namespace

constinit const Step<OptimizeOptions, OptimizeReport> optimize_step = {"optimize", run,
                                                                       check_request};

constinit const Step<HalfOptions, OptimizeReport::Half> half_step = {"fp16", convert_to_half};

}  // namespace ferry::steps

ferry::OptimizeReport ferry::optimize(const std::filesystem::path& input,
                                      const std::filesystem::path& output,
                                      const OptimizeOptions& options) {
  using enum steps::ModelOutput::Change;
  using enum ir::ExternalData;
  return run_on_files(steps::optimize_step, input, output, options,
                      {.change = options.fp16 ? lossy : exact,
                       .external = options.level.empty() ? as_needed : only_if_too_large,
                       .simplifies_on_data = true});
}
