#include "targets/ncnn/convert.h"

#include <fmt/format.h>

#include <memory>

#include "base/error.h"
#include "option_flags.h"
#include "report.h"
#include "targets/convert/report.h"
#include "targets/ncnn/operator_table.h"

namespace ferry::cli {

Command::Action declare_convert(Command& command) {
  struct Own : StepArguments<ConvertOptions> {
    bool lists_operators = false;
  };
  const auto arguments = std::make_shared<Own>();
  command.add("model", arguments->input, "MODEL", "The ONNX model");
  command.add("--to", arguments->options.to, "FORMAT", "The format (ncnn)")
      .one_of({"ncnn", "rknn"});
  flags::output(command, arguments->output)
      .placeholder("PREFIX")
      .help("Write PREFIX.param, .bin and .h, or PREFIX.rknn (beside the model, under its name)");
  arguments->declare_options(command);
  command.flag("--operators", arguments->lists_operators, "List what can be converted, and stop");

  return [arguments] {
    if (arguments->lists_operators) {
      fmt::print("{}", ncnn::operator_table());
      return Status::done;
    }
    if (arguments->input.empty()) refuse("name the ONNX model; see `ferry convert --help`");
    std::filesystem::path prefix = arguments->output;
    if (prefix.empty()) prefix = std::filesystem::path(arguments->input).replace_extension();
    return print_report(convert(arguments->input, prefix, arguments->chosen()), arguments->json,
                        conversion::to_text);
  };
}

Command::Action declare_onnx2ncnn(Command& command) {
  struct Own : StepArguments<ConvertOptions> {
    std::string param, bin;
  };
  const auto arguments = std::make_shared<Own>();
  flags::model(command, arguments->input);
  command.add("param", arguments->param, "OUT.param", "The structure to write (ncnn.param)");
  command.add("bin", arguments->bin, "OUT.bin", "The weights to write (ncnn.bin)");
  arguments->declare_options(command);

  return [arguments] {
    ncnn::Destination files = {arguments->param, arguments->bin};
    if (files.param.empty() != files.bin.empty())
      refuse("name both OUT.param and OUT.bin, or neither");
    if (files.param.empty()) files = {"ncnn.param", "ncnn.bin"};
    return print_report(ncnn::convert(arguments->input, files, arguments->chosen()),
                        arguments->json, conversion::to_text);
  };
}

}  // namespace ferry::cli
