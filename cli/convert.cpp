#include "targets/ncnn/convert.h"

#include <fmt/format.h>

#include <memory>

#include "base/error.h"
#include "flags.h"
#include "report.h"
#include "targets/ncnn/operator_table.h"
#include "targets/ncnn/report.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::string input;
  std::string recipe;
  ConvertOptions options;
  bool json = false;

  ConvertOptions chosen() const {
    ConvertOptions all = options;
    if (!recipe.empty()) all.recipe = Recipe::load(recipe);
    return all;
  }
};

void declare_shared(Command& command, Arguments& arguments) {
  ConvertOptions& options = arguments.options;
  flags::shape(command, options.shapes);
  command.add("--outputs", options.outputs, "A,B", "Cut the graph at these values")
      .comma_separated();
  command.flag("--fp16", options.fp16, "Store the weights as 16-bit floats");
  flags::data(command, options.data);
  flags::recipe(command, arguments.recipe);
  command
      .add("--min-snr", options.min_snr_db, "DB",
           "The least signal to error that passes (60; 40 with --fp16; 15 for int8)")
      .between(0, 300);
  flags::force(command, options.force).help("Write the result even if it cannot be checked");
  flags::threads(command, options.threads);
  flags::json(command, arguments.json);
}

Status print(const ConvertReport& report, bool json) {
  return print_report(report, json, ncnn::to_text, ncnn::to_json_text);
}

}  // namespace

Command::Action declare_convert(Command& command) {
  struct Own : Arguments {
    std::string prefix;
    bool lists_operators = false;
  };
  const auto arguments = std::make_shared<Own>();
  command.add("model", arguments->input, "MODEL", "The ONNX model");
  command.add("--to", arguments->options.to, "FORMAT", "The format (ncnn)").one_of({"ncnn"});
  flags::output(command, arguments->prefix)
      .placeholder("PREFIX")
      .help("Write PREFIX.param, PREFIX.bin and PREFIX.h (beside the model, under its name)");
  declare_shared(command, *arguments);
  command.flag("--operators", arguments->lists_operators, "List what can be converted, and stop");

  return [arguments] {
    if (arguments->lists_operators) {
      fmt::print("{}", ncnn::operator_table());
      return Status::done;
    }
    if (arguments->input.empty()) refuse("name the ONNX model; see `ferry convert --help`");
    std::filesystem::path prefix = arguments->prefix;
    if (prefix.empty()) prefix = std::filesystem::path(arguments->input).replace_extension();
    return print(convert(arguments->input, prefix, arguments->chosen()), arguments->json);
  };
}

Command::Action declare_onnx2ncnn(Command& command) {
  struct Own : Arguments {
    std::string param, bin;
  };
  const auto arguments = std::make_shared<Own>();
  flags::model(command, arguments->input);
  command.add("param", arguments->param, "OUT.param", "The structure to write (ncnn.param)");
  command.add("bin", arguments->bin, "OUT.bin", "The weights to write (ncnn.bin)");
  declare_shared(command, *arguments);

  return [arguments] {
    ncnn::Destination files = {arguments->param, arguments->bin};
    if (files.param.empty() != files.bin.empty())
      refuse("name both OUT.param and OUT.bin, or neither");
    if (files.param.empty()) files = {"ncnn.param", "ncnn.bin"};
    return print(ncnn::convert(arguments->input, files, arguments->chosen()), arguments->json);
  };
}

}  // namespace ferry::cli
