#include "ferry/optimize.h"

#include "option_flags.h"
#include "report.h"
#include "steps/optimize_report.h"

namespace ferry::cli {

Command::Action declare_optimize(Command& command) {
  const auto arguments = std::make_shared<StepArguments<OptimizeOptions>>();
  flags::model(command, arguments->input);
  flags::output(command, arguments->output).required();
  arguments->declare_options(command);
  return [arguments] {
    const OptimizeReport report =
        optimize(arguments->input, arguments->output, arguments->chosen());
    return print_report(report, arguments->json, steps::to_text, arguments->output);
  };
}

}  // namespace ferry::cli
