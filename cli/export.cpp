#include "bridge/export.h"

#include <fmt/format.h>

#include <memory>

#include "base/log.h"
#include "base/text.h"
#include "flags.h"

namespace ferry::cli {

Command::Action declare_export(Command& command) {
  struct Arguments : ExportRequest {
    flags::MeaningWords words;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  command
      .add("source", arguments->source, "SOURCE",
           "timm:NAME, torchvision:NAME, hf:REPO, FILE.py:NAME, or a TorchScript or .pt2 file")
      .required();
  flags::output(command, arguments->output).required();
  flags::add(command, common_options::checkpoint, arguments->checkpoint);
  flags::add(command, common_options::weights, arguments->weights);
  flags::add(command, common_options::transform, arguments->transform);
  flags::add(command, common_options::depth, arguments->depth);

  flags::meaning(command, arguments->words);
  flags::labels(command, arguments->labels);
  flags::recipe(command, arguments->recipe).help("The recipe, stated outright");
  command
      .add("--opset", arguments->opset, "N",
           "The ONNX opset, 11 or later (17, or what the model needs)")
      .between(11, 99);
  flags::shape(command, arguments->shapes);
  command.add("--input-names", arguments->input_names, "A,B", "Names for the inputs")
      .comma_separated();
  command.add("--output-names", arguments->output_names, "A,B", "Names for the outputs")
      .comma_separated();
  command.flag("--keep-initializers-as-inputs", arguments->keep_initializers_as_inputs,
               "List the weights as inputs too, as some old tools require");
  flags::data(command, arguments->data);
  flags::json(command, arguments->json);

  return [arguments] {
    arguments->meaning = arguments->words.chosen();
    const ExportReport report = export_model(*arguments);
    for (const std::string& warning : report.warnings) log::warning(warning);
    fmt::print("{}\n", arguments->json ? report.json : printable(report.text, /*keep_lines=*/true));
    return Status::done;
  };
}

}  // namespace ferry::cli
