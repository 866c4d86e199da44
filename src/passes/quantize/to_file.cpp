// The whole of `ferry quantize`: simplify, quantize, time, and write or decline.
#include "base/error.h"

#include <utility>
#include "accuracy/stored_recipe.h"
#include "backends/ort/providers.h"
#include "graph/onnx/io.h"
#include "passes/common/model_output.h"
#include "passes/common/trial.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/quantize.h"
#include "passes/simplify/simplify.h"

namespace ferry {
namespace {

using graph::Module;

Timing timing_of(const Module& before, const Module& after, const verification::Judge& judge,
                 const QuantizeOptions& options) {
  std::optional<Tensors> inputs;
  if (judge.is_generated()) inputs = passes::usual_inputs(before, options.threads);
  if (!inputs) inputs = passes::typical_inputs(judge);
  const auto time = [&] {
    return passes::time_both(before, after, *inputs, {options.provider, options.threads});
  };
  return options.target.empty() ? passes::time_against(passes::least_speedup, time) : time();
}

std::vector<std::string> objections_to(const QuantizeReport& report) {
  std::vector<std::string> objections;
  if (!report.accuracy.is_within_budget) {
    objections.push_back("it is past the budget: " + report.accuracy.reason);
  }
  const Timing& timing = *report.timing;
  if (report.target.empty() && timing.speedup() < passes::least_speedup) {
    objections.push_back(
        fmt::format("it is slower on this machine, at {:.2f} times the speed", timing.speedup()));
  }
  return objections;
}

}  // namespace

QuantizeReport quantize(const std::filesystem::path& input, const std::filesystem::path& output,
                        const QuantizeOptions& options) {
  // What is wrong with the options is said before any long work.
  passes::quantization::settings_of(options);
  loaded_provider(options.provider);
  const std::string name = input.string();
  Module original = graph::read_onnx(input);
  const passes::ModelOutput destination(output, input, original, passes::ModelOutput::Step::lossy,
                                        passes::writer_for(options.accuracy));
  about(name, [&] { passes::quantization::refuse_if_quantized(original); });

  passes::Simplified simplified = passes::simplify(
      std::move(original), name, {.shapes = options.shapes, .threads = options.threads});
  verification::store_recipe(simplified.module, name,
                             verification::recipe_options_of(options.accuracy));
  const verification::Judge judge(simplified.module, options.accuracy, options.threads, name);
  passes::require_evidence(judge, options.force, name);
  auto [module, report] = passes::quantize(simplified.module, judge, options, name);
  report.bytes_before = simplified.report.before.bytes;
  for (const auto* more : {&std::as_const(simplified).report.warnings, &judge.warnings()}) {
    report.warnings.insert(report.warnings.end(), more->begin(), more->end());
  }
  report.timing = timing_of(simplified.module, module, judge, options);
  report.objections = objections_to(report);
  report.is_written = report.objections.empty() || options.force;
  if (report.is_written) report.bytes_after = destination.write(module);
  return std::move(report);
}

}  // namespace ferry
