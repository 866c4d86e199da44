#include "ferry/verify.h"

#include "base/report_json.h"
#include "compare/report.h"
#include "option_flags.h"

namespace ferry::cli {

Command::Action declare_verify(Command& command) {
  struct Arguments : StepArguments<VerifyOptions> {
    std::string second;
    bool force = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add("first", arguments->input, "A", "The model that is taken to be right").required();
  command.add("second", arguments->second, "B",
              "The model to check, as ONNX or ncnn's .param (A, on another provider)");
  flags::force(command, arguments->force).help("Exit with 0 also if nothing could be compared");
  arguments->declare_options(command);
  return [arguments] {
    const VerifyReport report = verify(arguments->input, arguments->second, arguments->chosen());
    fmt::print("{}", arguments->json ? json_text(report) + "\n" : verification::to_text(report));
    using enum Comparison::Verdict;
    const Comparison::Verdict verdict = report.comparison.verdict;
    return verdict == agrees || (verdict == unchecked && arguments->force) ? Status::done
                                                                           : Status::failed;
  };
}

}  // namespace ferry::cli
