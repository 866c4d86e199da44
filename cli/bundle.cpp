#include "ferry/bundle.h"

#include "option_flags.h"
#include "report.h"
#include "targets/bundle/report.h"

namespace ferry::cli {

Command::Action declare_bundle(Command& command) {
  const auto arguments = std::make_shared<StepArguments<BundleOptions>>();
  flags::model(command, arguments->input);
  command.add("-o,--output", arguments->output, "DIR", "The folder to write").required();
  arguments->declare_options(command);
  return [arguments] {
    const BundleReport report = bundle(arguments->input, arguments->output, arguments->chosen());
    return print_report(report, arguments->json, bundling::to_text);
  };
}

}  // namespace ferry::cli
