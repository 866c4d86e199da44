#include "ferry/verify.h"

#include <fmt/format.h>

#include <memory>

#include "compare/report.h"
#include "flags.h"

namespace ferry::cli {

Command::Action declare_verify(Command& command) {
  struct Arguments {
    std::string first;
    std::string second;
    VerifyOptions options;
    std::string recipe;
    bool force = false;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  VerifyOptions& options = arguments->options;
  command.add("first", arguments->first, "A", "The model that is taken to be right").required();
  command.add("second", arguments->second, "B",
              "The model to check, as ONNX or ncnn's .param (A, on another provider)");
  flags::provider(command, options.providers)
      .placeholder("[NAME,]NAME")
      .help("For A and B, or for B alone; \"reference\" is ONNX Runtime with its optimizer off");
  flags::device(command, options.device);
  flags::provider_option(command, options.provider_options);
  flags::data(command, options.data);
  flags::shape(command, options.shapes);
  flags::recipe(command, arguments->recipe);
  command
      .add("--min-snr", options.min_snr_db, "DB",
           "The least signal to error that passes (by precision: 80 for float32)")
      .between(0, 300);
  flags::force(command, arguments->force).help("Exit with 0 also if nothing could be compared");
  flags::threads(command, options.threads);
  flags::json(command, arguments->json);

  return [arguments] {
    VerifyOptions chosen = arguments->options;
    if (!arguments->recipe.empty()) chosen.recipe = Recipe::load(arguments->recipe);
    const VerifyReport report = verify(arguments->first, arguments->second, chosen);
    fmt::print("{}", arguments->json ? verification::to_json_text(report) + "\n"
                                     : verification::to_text(report));
    using enum Comparison::Verdict;
    const Comparison::Verdict verdict = report.comparison.verdict;
    return verdict == agrees || (verdict == unchecked && arguments->force) ? Status::done
                                                                           : Status::failed;
  };
}

}  // namespace ferry::cli
