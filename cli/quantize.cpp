#include "ferry/quantize.h"

#include <memory>

#include "base/error.h"
#include "passes/quantize/report.h"
#include "report.h"
#include "step_flags.h"

namespace ferry::cli {
namespace {

struct Arguments : StepArguments<QuantizeOptions> {
  bool is_static = false;
  bool is_dynamic = false;
};

QuantizeOptions options_of(const Arguments& arguments) {
  if (arguments.is_static && arguments.is_dynamic) refuse("give --static or --dynamic, not both");
  QuantizeOptions options = arguments.chosen();
  if (arguments.is_static) options.mode = "static";
  if (arguments.is_dynamic) options.mode = "dynamic";
  return options;
}

}  // namespace

Command::Action declare_quantize(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  QuantizeOptions& options = arguments->options;
  flags::model(command, arguments->input).help("The float ONNX model");
  flags::output(command, arguments->output).required();
  command.flag("--static", arguments->is_static, "Fix ranges from the data (for convolutions)");
  command.flag("--dynamic", arguments->is_dynamic, "Find ranges in each run (for transformers)");
  command.add("--target", options.target, "NAME",
              "Another machine: x86_64, aarch64, openvino, tensorrt or ncnn (this one)");
  command.add("--ranges", options.ranges, "RULE",
              "How ranges are chosen: least-error, min-max, percentile or entropy (least-error)");
  command.add("--percentile", options.percentile, "P", "For --ranges percentile (99.999)");
  command.add("--rounding", options.rounding, "RULE",
              "How weights are rounded: compensated or nearest (compensated)");
  command.flag("--reduce-range", options.reduce_range,
               "7-bit weights also for aarch64, tensorrt and ncnn, so that x86 can run the file");
  command.add("--keep-float", options.keep_float, "A,B", "Layers to leave in float")
      .comma_separated();
  add_step_flags(command, *arguments);

  return [arguments] {
    const QuantizeReport report =
        quantize(arguments->input, arguments->output, options_of(*arguments));
    return print_report(report, arguments->json, passes::to_text, passes::to_json_text,
                        arguments->output);
  };
}

}  // namespace ferry::cli
