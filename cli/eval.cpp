#include "base/error.h"
#include "evaluate/report.h"
#include "model/pipeline/input_files.h"
#include "model_file/model_file.h"
#include "option_flags.h"
#include "report.h"

namespace ferry::cli {

Command::Action declare_eval(Command& command) {
  const auto arguments = std::make_shared<StepArguments<EvaluateOptions>>();
  flags::model(command, arguments->input);
  command
      .add_paths("data", arguments->options.data, "[MODEL] DATA",
                 "A second model, and labelled images, a CSV of texts, or a .npz file")
      .required();
  arguments->declare_options(command);
  return [arguments] {
    EvaluateOptions& options = arguments->chosen();
    std::string second;
    if (const std::string extension = extension_of(model_in(options.data.front()));
        extension == ".onnx" || extension == ".ort" || extension == ".rknn") {
      second = options.data.front();
      options.data.erase(options.data.begin());
    }
    const EvaluateReport report = evaluate(arguments->input, second, options);
    std::vector<std::string> failures = report.first.failures;
    if (report.second && report.second->failures != failures)
      std::ranges::copy(report.second->failures, std::back_inserter(failures));
    for (const std::string& failure : failures) log::error(failure);
    print_report(report, arguments->json, evaluation::to_text);
    return failures.empty() ? Status::done : Status::failed;
  };
}

}  // namespace ferry::cli
