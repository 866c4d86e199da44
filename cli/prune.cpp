#include "ferry/prune.h"

#include <fmt/format.h>

#include <memory>

#include "accuracy_flags.h"
#include "base/log.h"
#include "passes/prune/report.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::string input;
  std::string output;
  bool json = false;
  AccuracyArguments accuracy;
  PruneOptions options;
};

}  // namespace

Command::Action declare_prune(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  PruneOptions& options = arguments->options;
  command.add("in", arguments->input, "FILE", "The float ONNX model").required();
  flags::output(command, arguments->output).required();
  command.add("--speedup", options.speedup, "X", "How many times as fast it must be, such as 1.2")
      .required();
  add_accuracy_flags(command, arguments->accuracy);
  command.add("--measure", options.measure, "WHAT",
              "time on this machine (the default), or flops for another");
  command.add("--curve-points", options.curve_points, "N",
              "Measure the trade at this many speed-ups, up to X (3)");
  flags::shape(command, options.shapes);
  flags::force(command, options.force);
  flags::provider(command, options.provider);
  flags::threads(command, options.threads);
  flags::json(command, arguments->json);

  return [arguments] {
    arguments->options.accuracy = arguments->accuracy.chosen();
    const PruneReport report = prune(arguments->input, arguments->output, arguments->options);
    for (const std::string& warning : report.warnings) log::warning(warning);
    fmt::print("{}",
               arguments->json ? passes::to_json_text(report) + "\n" : passes::to_text(report));
    return report.is_written ? Status::done : Status::failed;
  };
}

}  // namespace ferry::cli
