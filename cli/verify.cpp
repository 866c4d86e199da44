#include "ferry/verify.h"

#include <fmt/format.h>

#include <memory>

#include "command.h"
#include "verify/report.h"

namespace ferry::cli {

Command::Action declare_verify(Command& command) {
  struct Arguments {
    std::string first;
    std::string second;
    VerifyOptions options;
    std::string recipe;
    double min_snr_db = -1;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  VerifyOptions& options = arguments->options;
  const auto add = [&](const char* name, auto& value, const char* word, const char* help) {
    return command.add(name, value, help).placeholder(word);
  };

  add("first", arguments->first, "A", "The model that is taken to be right").required();
  add("second", arguments->second, "B", "The model to check (A, on another provider)");
  add("--provider", options.providers, "[NAME,]NAME",
      "For A and B, or for B alone; \"reference\" is ONNX Runtime with its optimizer off")
      .comma_separated();
  add("--data", options.data, "PATH",
      "Pictures, .npy, .npz, or test_data_set_N folders (generated inputs)");
  add("--shape", options.shapes, "NAME:1,3,224,224",
      "Sizes for a generated input's free axes; a word leaves one free");
  add("--recipe", arguments->recipe, "PRESET|FILE",
      "Prepare pictures so, instead of by A's recipe");
  add("--min-snr", arguments->min_snr_db, "DB",
      "The least signal to error that passes (by precision: 80 for float32)")
      .between(0, 300);
  add("--threads", options.threads, "N", "Threads (one for each usable CPU)").between(1, 1024);
  command.flag("--json", arguments->json, "Print the report as JSON");

  return [arguments] {
    VerifyOptions chosen = arguments->options;
    if (!arguments->recipe.empty()) chosen.recipe = Recipe::load(arguments->recipe);
    if (arguments->min_snr_db >= 0) chosen.min_snr_db = arguments->min_snr_db;
    const VerifyReport report = verify(arguments->first, arguments->second, chosen);
    fmt::print("{}", arguments->json ? verification::to_json_text(report) + "\n"
                                     : verification::to_text(report));
    return report.comparison.verdict == Comparison::Verdict::differs ? Status::failed
                                                                     : Status::done;
  };
}

}  // namespace ferry::cli
