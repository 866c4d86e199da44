#include "ferry/deploy.h"

#include <memory>

#include "accuracy_flags.h"
#include "base/log.h"
#include "deploy/report.h"
#include "flags.h"
#include "report.h"

namespace ferry::cli {

Command::Action declare_deploy(Command& command) {
  struct Arguments {
    std::string source;
    std::string folder;
    std::string runtime;
    DeployOptions options;
    AccuracyArguments accuracy;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  DeployOptions& options = arguments->options;
  command
      .add("source", arguments->source, "SOURCE",
           "An ONNX file, timm:NAME, torchvision:NAME, hf:REPO, FILE.py:NAME, or a TorchScript or "
           ".pt2 file")
      .required();
  command.add("-o,--output", arguments->folder, "DIR", "The folder to write").required();
  add_accuracy_flags(command, arguments->accuracy);
  flags::source(command, options.checkpoint, options.weights, options.transform, options.depth);
  command.add("--opset", options.opset, "N", "The ONNX opset; int8 may raise it").between(11, 99);
  flags::shape(command, options.shapes);
  command.add("--target", options.target, "NAME",
              "Another machine: aarch64, x86_64, ncnn, tensorrt or openvino (this one)");
  command.add("--runtime", arguments->runtime, "ZIP|DIR",
              "For aarch64 and x86_64: the runtime's folder or .zip, as for `ferry bundle`");
  command
      .add("--precision", options.precisions, "NAME,...",
           "Those that may be kept (fp32,fp16,bf16,int8)")
      .comma_separated();
  command.add("--speedup", options.speedup, "X", "Also try the model pruned to be X times as fast");
  flags::force(command, options.force)
      .help("Keep a model even if it is unchecked, or all are past the budget");
  command.flag(
      "--include-samples", options.include_samples,
      "Put some of --data in the folder: thumbnails in the report, a bundle's self-test inputs");
  flags::provider(command, options.providers)
      .help("The providers to time, beside cpu (ferry, and the one that auto picks)");
  flags::threads(command, options.threads);
  command.add("--seconds", options.seconds, "S", "How long each candidate is timed (2)");
  flags::json(command, arguments->json);

  return [arguments] {
    DeployOptions chosen = arguments->options;
    chosen.accuracy = arguments->accuracy.chosen();
    chosen.runtime = arguments->runtime;
    chosen.on_step = [](const std::string& doing) { log::note(doing); };
    const DeployReport report = deploy(arguments->source, arguments->folder, chosen);
    return print_report(report, arguments->json, deployment::to_text,
                        [](const DeployReport& made) { return deployment::to_json_text(made); });
  };
}

}  // namespace ferry::cli
