#include "ferry/inspect.h"

#include "base/log.h"
#include "base/report_json.h"
#include "inspect/report.h"
#include "option_flags.h"

namespace ferry::cli {

Command::Action declare_inspect(Command& command) {
  struct Arguments : StepArguments<InspectOptions> {
    bool layers = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  flags::model(command, arguments->input);
  command.flag("--layers", arguments->layers, "List every layer too");
  arguments->declare_options(command);
  return [arguments] {
    const InspectReport report = inspect(arguments->input, arguments->chosen());
    fmt::print("{}", arguments->json ? json_text(report) + "\n"
                                     : inspection::to_text(report, arguments->layers));
    if (!arguments->options.html.empty()) log::note("wrote " + arguments->options.html.string());
    return Status::done;
  };
}

}  // namespace ferry::cli
