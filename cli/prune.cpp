#include "ferry/prune.h"

#include "option_flags.h"
#include "report.h"
#include "steps/prune_report.h"

namespace ferry::cli {

Command::Action declare_prune(Command& command) {
  const auto arguments = std::make_shared<StepArguments<PruneOptions>>();
  flags::model(command, arguments->input).help("The float ONNX model");
  flags::output(command, arguments->output).required();
  arguments->declare_options(command);
  return [arguments] {
    const PruneReport report = prune(arguments->input, arguments->output, arguments->chosen());
    return print_report(report, arguments->json, steps::to_text, arguments->output);
  };
}

}  // namespace ferry::cli
