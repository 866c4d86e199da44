#include "ferry/inspect.h"

#include <fmt/format.h>

#include <memory>

#include "base/log.h"
#include "flags.h"
#include "inspect/report.h"

namespace ferry::cli {

Command::Action declare_inspect(Command& command) {
  struct Arguments {
    std::string model;
    InspectOptions options;
    std::string html;
    bool layers = false;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  InspectOptions& options = arguments->options;
  flags::model(command, arguments->model);
  flags::shape(command, options.shapes).help("Sizes of an input's free axes, for counting FLOPs");
  flags::provider(command, options.provider).help("The provider to offer the nodes to (auto)");
  command.add("--html", arguments->html, "Also write a page with the graph and each layer's cost")
      .placeholder("FILE");
  command.flag("--layers", arguments->layers, "List every layer too");
  flags::json(command, arguments->json);

  return [arguments] {
    arguments->options.html = arguments->html;
    const InspectReport report = inspect(arguments->model, arguments->options);
    fmt::print("{}", arguments->json ? inspection::to_json_text(report) + "\n"
                                     : inspection::to_text(report, arguments->layers));
    if (!arguments->html.empty()) log::note("wrote " + arguments->html);
    return Status::done;
  };
}

}  // namespace ferry::cli
