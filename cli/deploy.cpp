#include "ferry/deploy.h"

#include "base/log.h"
#include "deploy/report.h"
#include "option_flags.h"
#include "report.h"

namespace ferry::cli {

Command::Action declare_deploy(Command& command) {
  const auto arguments = std::make_shared<StepArguments<DeployOptions>>();
  command
      .add("source", arguments->input, "SOURCE",
           "An ONNX file, timm:NAME, torchvision:NAME, hf:REPO, FILE.py:NAME, or a TorchScript or "
           ".pt2 file")
      .required();
  command.add("-o,--output", arguments->output, "DIR", "The folder to write").required();
  arguments->declare_options(command);
  arguments->options.on_step = [](const std::string& doing) { log::note(doing); };
  return [arguments] {
    const DeployReport report = deploy(arguments->input, arguments->output, arguments->chosen());
    return print_report(report, arguments->json, deployment::to_text);
  };
}

}  // namespace ferry::cli
