#include "passes/quantize/quantize.h"

#include "passes/common/trial.h"
#include "passes/quantize/layers.h"
#include "steps/on_files.h"

namespace ferry::steps {
namespace {

using ir::Module;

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
  if (report.timing && report.target.empty() && report.timing->speedup() < passes::least_speedup) {
    objections.push_back(fmt::format("it is slower on this machine, at {:.2f} times the speed",
                                     report.timing->speedup()));
  }
  return objections;
}

OrDeclined<Result<QuantizeReport>> run(const Module& model, Context& context,
                                       const QuantizeOptions& options) {
  const verification::Judge& judge = context.require_judge(options.force);
  OrDeclined<passes::Quantized> quantized = passes::quantize(model, judge, options, context.name());
  if (!quantized) return quantized.declined();
  auto [module, report] = *std::move(quantized);
  if (context.is_alone()) report.timing = timing_of(model, module, judge, options);
  report.objections = objections_to(report);
  return Result<QuantizeReport>{std::move(module), std::move(report)};
}

void check_options(const QuantizeOptions& options) { passes::quantization::settings_of(options); }

}  // namespace

constinit const Step<QuantizeOptions, QuantizeReport> quantize_step = {
    "quantize", run, check_options, passes::quantization::refuse_if_quantized};

}  // namespace ferry::steps

ferry::QuantizeReport ferry::quantize(const std::filesystem::path& input,
                                      const std::filesystem::path& output,
                                      const QuantizeOptions& options) {
  return run_on_files(steps::quantize_step, input, output, options);
}
