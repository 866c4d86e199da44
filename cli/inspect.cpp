#include "ferry/inspect.h"

#include <fmt/format.h>

#include <memory>

#include "base/log.h"
#include "command.h"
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
  command.add("model", arguments->model, "The ONNX model").placeholder("MODEL").required();
  command.add("--shape", options.shapes, "Sizes of an input's free axes, for counting FLOPs")
      .placeholder("NAME:1,3,224,224");
  command.add("--provider", options.provider, "The provider to offer the nodes to (auto)")
      .placeholder("NAME");
  command.add("--html", arguments->html, "Also write a page with the graph and each layer's cost")
      .placeholder("FILE");
  command.flag("--layers", arguments->layers, "List every layer too");
  command.flag("--json", arguments->json, "Print the report as JSON");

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
