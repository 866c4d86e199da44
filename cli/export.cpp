#include "bridge/export.h"

#include <fmt/format.h>

#include <memory>

#include "base/log.h"
#include "base/text.h"
#include "command.h"

namespace ferry::cli {

Command::Action declare_export(Command& command) {
  struct Arguments : ExportRequest {
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  const auto add = [&](const char* name, auto& value, const char* word, const char* help) {
    return command.add(name, value, help).placeholder(word);
  };

  add("source", arguments->source, "SOURCE",
      "timm:NAME, torchvision:NAME, hf:REPO, FILE.py:NAME, or a TorchScript or .pt2 file")
      .required();
  add("-o,--output", arguments->output, "FILE", "The ONNX file to write").required();
  add("--checkpoint", arguments->checkpoint, "FILE",
      "Your weights: .pth, .pt, .ckpt, .safetensors");
  add("--transform", arguments->transform, "FILE.py:NAME",
      "The validation transform, from which the recipe is read");
  add("--labels", arguments->labels, "FILE", "Class names, in class order");
  add("--recipe", arguments->recipe, "PRESET|FILE", "The recipe, stated outright");
  add("--opset", arguments->opset, "N", "The ONNX opset, 11 or later (default: 17 or 18)")
      .between(11, 99);
  add("--shape", arguments->shapes, "NAME:1,3,224,224",
      "An input's shape, once for each input; a word is a free axis");
  add("--input-names", arguments->input_names, "A,B", "Names for the inputs").comma_separated();
  add("--output-names", arguments->output_names, "A,B", "Names for the outputs").comma_separated();
  command.flag("--keep-initializers-as-inputs", arguments->keep_initializers_as_inputs,
               "List the weights as inputs too, as some old tools require");
  add("--data", arguments->data, "PATH",
      "Also check on these: pictures, .npy, .npz, or test_data_set_N folders");
  command.flag("--json", arguments->json, "Print the report as JSON");

  return [arguments] {
    const ExportReport report = export_model(*arguments);
    for (const std::string& warning : report.warnings) log::warning(warning);
    fmt::print("{}\n", arguments->json ? report.json : printable(report.text, /*keep_lines=*/true));
    return Status::done;
  };
}

}  // namespace ferry::cli
