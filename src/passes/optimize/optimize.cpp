// The whole of `ferry optimize`: simplify, fuse, time or convert, and write or decline.
#include "ferry/optimize.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "accuracy/stored_recipe.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/text.h"
#include "compare/shipping.h"
#include "graph/onnx/io.h"
#include "passes/common/model_output.h"
#include "passes/common/trial.h"
#include "passes/fuse/fuse.h"
#include "passes/half/half.h"
#include "passes/optimize/level.h"
#include "passes/simplify/simplify.h"

namespace ferry {
namespace {

using graph::Module;
using namespace passes;

void check_request(const OptimizeOptions& options) {
  check_options({.target = options.target, .skip = options.skip});
  loaded_provider(options.provider);
  if (options.threads < 0) refuse("threads is {}, expected 0 or more", options.threads);
  if (!options.fp16 && !options.keep_float.empty()) refuse("--keep-float is for --fp16");
  if (options.level.empty()) return;
  check_level(options.level);
  if (options.target == "tensorrt") {
    refuse("--level adds operators that TensorRT cannot run; its engine cache is its fast start");
  }
  if (options.level != "basic" && (options.fp16 || options.target != "cpu")) {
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

Simplified with_recipe(Simplified simplified, const std::string& name,
                       const AccuracyOptions& options) {
  verification::store_recipe(simplified.module, name, verification::recipe_options_of(options));
  return simplified;
}

class Optimization {
 public:
  Optimization(const std::filesystem::path& input, const std::filesystem::path& output,
               const OptimizeOptions& options)
      : options_(options),
        name_(input.string()),
        original_(graph::read_onnx(input)),
        destination_(output, input, original_,
                     options.fp16 ? ModelOutput::Step::lossy : ModelOutput::Step::exact,
                     writer_for(options.accuracy),
                     options.level.empty() ? graph::ExternalData::as_needed
                                           : graph::ExternalData::only_if_too_large),
        samples_(samples_for_checks(original_, name_, options.accuracy)),
        simplified_(with_recipe(simplify(original_.clone(), name_,
                                         {.shapes = options.shapes,
                                          .data = samples_.data,
                                          .samples = samples_.given,
                                          .recipe = samples_.recipe,
                                          .threads = options.threads}),
                                name_, options.accuracy)),
        fuser_(simplified_.module, {options.target, options.skip, samples_, options.threads},
               name_) {}

  OptimizeReport write() {
    const SimplifyReport& simplify_report = simplified_.report;
    report_ = {.target = options_.target,
               .level = options_.level,
               .nodes_before = simplify_report.before.nodes,
               .bytes_before = simplify_report.before.bytes,
               .warnings = simplify_report.warnings};
    fuse({});
    if (report_.fused.empty() && report_.left_alone.empty() && options_.skip.empty()) {
      report_.nothing_to_fuse = what_was_found(simplify_report.after);
    }
    const bool is_changed = !report_.fused.empty() || !options_.level.empty();
    if (options_.fp16) {
      convert();
    } else if (is_changed && options_.target == "cpu" &&
               report_.check.verdict == Comparison::Verdict::agrees) {
      keep_what_is_no_slower();
    }
    if (is_changed && !options_.fp16) {
      make_right_by_default(result_, fuser_.reference(), report_.warnings);
    }
    report_.nodes_after = result_.graph().all_nodes().size();
    report_.bytes_after = graph::serialized_size(result_);
    report_.is_written = report_.objections.empty() || options_.force;
    if (report_.is_written) report_.bytes_after = destination_.write(result_);
    return std::move(report_);
  }

 private:
  void fuse(const std::vector<std::string>& skipped) {
    Fused fused = fuser_.fuse(skipped);
    result_ = std::move(fused.module);
    report_.attention_blocks = fused.attention_blocks;
    report_.fused = fused.counts;
    report_.left_alone = fused.left_alone;
    report_.check = fused.counts.empty() ? simplified_.report.check : fused.check;
    if (options_.level.empty()) return;
    result_ = about(name_, [&] { return optimized_by_runtime(result_, options_.level); });
    report_.check = fuser_.reference().compare(result_);
    if (report_.check.verdict == Comparison::Verdict::differs) {
      fail("{}: ONNX Runtime's optimizer changes its answers at level {}: {}; try a lower level",
           name_, options_.level, report_.check.reason);
    }
  }

  void convert() {
    const verification::Judge judge(simplified_.module, options_.accuracy, options_.threads, name_);
    require_evidence(judge, options_.force, name_);
    std::ranges::copy(judge.warnings(), std::back_inserter(report_.warnings));
    if (judge.is_generated()) {
      report_.warnings.emplace_back(
          "overflow was looked for on generated inputs only; give real ones with --data");
    }
    Halved halved = to_half(
        result_, judge, {.keep_float = options_.keep_float, .threads = options_.threads}, name_);
    result_ = std::move(halved.module);
    Accuracy& accuracy = halved.report.accuracy;
    const Accuracy here = judge.judge(about(name_ + ": its float16 form does not load",
                                            [&] { return open_runner(result_, engine()); }));
    if (here.budget_used > accuracy.budget_used) accuracy = here;
    if (!accuracy.is_within_budget) {
      report_.objections.push_back("it is past the budget: " + accuracy.reason);
    }
    report_.fp16 = std::move(halved.report);
  }

  verification::Engine engine() const { return {options_.provider, options_.threads}; }

  /// The user's first sample; or else generated inputs of the usual sizes, or of any that run.
  Tensors inputs_to_time() const {
    const Module& module = simplified_.module;
    if (samples_.data.empty() && samples_.given.empty()) {
      if (auto inputs = usual_inputs(module, options_.threads)) return *inputs;
    }
    verification::SampleSettings first = samples_;
    first.adds_other_sizes = false;
    return record(module, name_, first, {.threads = options_.threads})
        .answers.at(0)
        .sample.inputs();
  }

  bool is_slower(const Tensors& inputs) {
    const Module& before = options_.shapes.empty() ? original_ : simplified_.module;
    report_.timing =
        time_against(least_speedup, [&] { return time_both(before, result_, inputs, engine()); });
    return report_.timing->speedup() < least_speedup;
  }

  /// Gives up one kind of fusion after another, from the likeliest to cost time.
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
  const std::string name_;
  const Module original_;
  const ModelOutput destination_;
  const verification::SampleSettings samples_;
  const Simplified simplified_;
  Fuser fuser_;
  Module result_;
  OptimizeReport report_;
};

}  // namespace

OptimizeReport optimize(const std::filesystem::path& input, const std::filesystem::path& output,
                        const OptimizeOptions& options) {
  check_request(options);
  return Optimization(input, output, options).write();
}

}  // namespace ferry
