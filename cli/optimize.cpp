#include "ferry/optimize.h"

#include <memory>

#include "accuracy_flags.h"
#include "passes/optimize/report.h"
#include "report.h"

namespace ferry::cli {

Command::Action declare_optimize(Command& command) {
  struct Arguments {
    std::string input;
    std::string output;
    bool json = false;
    AccuracyArguments accuracy;
    OptimizeOptions options;
  };
  const auto arguments = std::make_shared<Arguments>();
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
  add_accuracy_flags(command, arguments->accuracy);
  flags::shape(command, options.shapes);
  flags::force(command, options.force);
  flags::provider(command, options.provider);
  flags::threads(command, options.threads);
  flags::json(command, arguments->json);

  return [arguments] {
    OptimizeOptions chosen = arguments->options;
    chosen.accuracy = arguments->accuracy.chosen();
    const OptimizeReport report = optimize(arguments->input, arguments->output, chosen);
    return print_report(report, arguments->json, passes::to_text, passes::to_json_text,
                        arguments->output);
  };
}

}  // namespace ferry::cli
