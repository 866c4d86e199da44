#include "ferry/prune.h"

#include <memory>

#include "passes/prune/report.h"
#include "report.h"
#include "step_flags.h"

namespace ferry::cli {

Command::Action declare_prune(Command& command) {
  const auto arguments = std::make_shared<StepArguments<PruneOptions>>();
  PruneOptions& options = arguments->options;
  flags::model(command, arguments->input).help("The float ONNX model");
  flags::output(command, arguments->output).required();
  command.add("--speedup", options.speedup, "X", "How many times as fast it must be, such as 1.2")
      .required();
  command.add("--measure", options.measure, "WHAT",
              "What X is of: time on this machine, or flops for another (time)");
  command.add("--curve-points", options.curve_points, "N",
              "Measure the trade at this many speed-ups, up to X (3)");
  add_step_flags(command, *arguments);

  return [arguments] {
    const PruneReport report = prune(arguments->input, arguments->output, arguments->chosen());
    return print_report(report, arguments->json, passes::to_text, passes::to_json_text,
                        arguments->output);
  };
}

}  // namespace ferry::cli
