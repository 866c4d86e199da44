#include "ferry/prune.h"

#include <memory>

#include "accuracy_flags.h"
#include "passes/prune/report.h"
#include "report.h"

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
  flags::model(command, arguments->input).help("The float ONNX model");
  flags::output(command, arguments->output).required();
  command.add("--speedup", options.speedup, "X", "How many times as fast it must be, such as 1.2")
      .required();
  add_accuracy_flags(command, arguments->accuracy);
  command.add("--measure", options.measure, "WHAT",
              "What X is of: time on this machine, or flops for another (time)");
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
    return print_report(report, arguments->json, passes::to_text, passes::to_json_text,
                        arguments->output);
  };
}

}  // namespace ferry::cli
