#include "ferry/quantize.h"

#include "base/error.h"
#include "option_flags.h"
#include "report.h"
#include "steps/quantize_report.h"

namespace ferry::cli {

Command::Action declare_quantize(Command& command) {
  struct Arguments : StepArguments<QuantizeOptions> {
    bool is_static = false;
    bool is_dynamic = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  flags::model(command, arguments->input).help("The float ONNX model");
  flags::output(command, arguments->output).required();
  command.flag("--static", arguments->is_static, "Fix ranges from the data (for convolutions)");
  command.flag("--dynamic", arguments->is_dynamic, "Find ranges in each run (for transformers)");
  arguments->declare_options(command);
  return [arguments] {
    if (arguments->is_static && arguments->is_dynamic)
      refuse("give --static or --dynamic, not both");
    if (arguments->is_static) arguments->options.mode = "static";
    if (arguments->is_dynamic) arguments->options.mode = "dynamic";
    const QuantizeReport report =
        quantize(arguments->input, arguments->output, arguments->chosen());
    return print_report(report, arguments->json, steps::to_text, arguments->output);
  };
}

}  // namespace ferry::cli
