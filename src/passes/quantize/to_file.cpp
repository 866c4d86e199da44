// The whole of `ferry quantize`: simplify, quantize, time, and write or decline.
#include <algorithm>
#include <map>

#include "base/cpus.h"
#include "base/error.h"
#include "graph/onnx/io.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/quantize.h"
#include "passes/simplify/simplify.h"
#include "runtime/bench/timing.h"
#include "runtime/providers.h"

namespace ferry {
namespace {

using graph::Module;

/// Two timings of one model differ by about this much.
constexpr double timing_noise = 1.03;

/// The sample of the middle size among the first few.
Tensors typical_inputs(const verification::Judge& judge) {
  std::multimap<std::size_t, Tensors> by_size;
  for (const verification::Sample& sample : judge.judged()) {
    const Tensors inputs = sample.inputs();
    std::size_t size = 0;
    for (const auto& [name, tensor] : inputs) size += tensor.size();
    by_size.emplace(size, inputs);
    if (by_size.size() == 5) break;
  }
  return std::next(by_size.begin(), std::ssize(by_size) / 2)->second;
}

QuantizeReport::Timing time_both(const Module& original, const Module& quantized,
                                 const Tensors& inputs, const verification::Engine& engine) {
  const verification::Runner run_float = open_runner(original, engine);
  const verification::Runner run_int8 = open_runner(quantized, engine);
  // About 200 runs each, but no more than a second.
  run_float(inputs);
  const double seconds = std::clamp(0.2 * milliseconds_of([&] { run_float(inputs); }), 0.02, 1.0);
  const std::vector<Latency> latencies =
      time_in_alternation({[&] { run_float(inputs); }, [&] { run_int8(inputs); }}, {seconds});
  return {std::string(loaded_provider(engine.provider).name),
          engine.threads > 0 ? engine.threads : default_threads(), latencies[0].p50,
          latencies[1].p50};
}

std::vector<std::string> objections_to(const QuantizeReport& report) {
  std::vector<std::string> objections;
  if (!report.accuracy.is_within_budget) {
    objections.push_back("it is past the budget: " + report.accuracy.reason);
  }
  const QuantizeReport::Timing& timing = *report.timing;
  if (report.target.empty() && timing.int8_ms > timing.float_ms * timing_noise) {
    objections.push_back(fmt::format("it is slower on this machine, at {:.2f} times the speed",
                                     timing.float_ms / timing.int8_ms));
  }
  return objections;
}

}  // namespace

QuantizeReport quantize(const std::filesystem::path& input, const std::filesystem::path& output,
                        const QuantizeOptions& options) {
  // What is wrong with the options is said before any long work.
  passes::quantization::settings_of(options);
  loaded_provider(options.provider);
  if (std::error_code ignored; !is_directory(absolute(output).parent_path(), ignored)) {
    refuse("{}: its folder does not exist", output.string());
  }
  const std::string name = input.string();
  Module original = graph::read_onnx(input);
  about(name, [&] { passes::quantization::refuse_if_quantized(original); });

  const passes::Simplified simplified = passes::simplify(
      std::move(original), name, {.shapes = options.shapes, .threads = options.threads});
  const verification::Judge judge(simplified.module, options.accuracy, options.threads, name);
  auto [module, report] = passes::quantize(simplified.module, judge, options, name);
  report.bytes_before = simplified.report.before.bytes;
  for (const auto* more : {&simplified.report.warnings, &judge.warnings()}) {
    report.warnings.insert(report.warnings.end(), more->begin(), more->end());
  }
  if (options.target == "openvino" && report.saturation.seen > 0) {
    report.warnings.emplace_back(
        "OpenVINO saturates too on x86 without VNNI; for those CPUs, use --reduce-range");
  }
  report.timing = time_both(simplified.module, module, typical_inputs(judge),
                            {options.provider, options.threads});
  report.objections = objections_to(report);
  report.is_written = report.objections.empty() || options.force;
  if (report.is_written) report.bytes_after = graph::write_onnx(module, output);
  return std::move(report);
}

}  // namespace ferry
