#include "ferry/optimize.h"

#include <memory>

#include "passes/optimize/report.h"
#include "report.h"
#include "step_flags.h"

namespace ferry::cli {

Command::Action declare_optimize(Command& command) {
  const auto arguments = std::make_shared<StepArguments<OptimizeOptions>>();
  OptimizeOptions& options = arguments->options;
  flags::model(command, arguments->input);
  flags::output(command, arguments->output).required();
  command.add("--target", options.target, "NAME", "What will run it: cpu, cuda or tensorrt (cpu)");
  command.add("--skip", options.skip, "A,B", "Fusions to leave out, such as attention")
      .comma_separated();
  command.add("--level", options.level, "LEVEL",
              "Also apply ONNX Runtime's optimizer, for a faster start: basic, extended or all");
  command.flag("--fp16", options.fp16, "Convert weights and activations to float16");
  command
      .add("--keep-float", options.keep_float, "A,B",
           "With --fp16: nodes or operators to leave in float32")
      .comma_separated();
  add_step_flags(command, *arguments);

  return [arguments] {
    const OptimizeReport report =
        optimize(arguments->input, arguments->output, arguments->chosen());
    return print_report(report, arguments->json, passes::to_text, passes::to_json_text,
                        arguments->output);
  };
}

}  // namespace ferry::cli
