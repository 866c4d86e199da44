#include "self_test/self_test.h"

#include <fmt/format.h>

#include <memory>

#include "base/difference.h"
#include "base/log.h"
#include "base/text.h"
#include "flags.h"
#include "json.h"
#include "os/file.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::string folder;
  SelfTestSettings settings;
  TimeBudget budget;
  bool no_timing = false;
  bool json = false;
};

Json figure(std::optional<double> value) { return value ? Json(rounded(*value, 5)) : Json(); }

void print_json(const SelfTestReport& report) {
  Json results = Json::array();
  for (const SelfTestReport::Result& result : report.results) {
    results.push_back({{"model", result.model},
                       {"provider", result.provider},
                       {"error", or_null(result.failure)},
                       {"snr_db", figure(result.snr_db)},
                       {"p50_ms", figure(result.p50_ms)}});
  }
  print_line({{"passed", report.passed()},
              {"files", report.files},
              {"faults", report.faults},
              {"samples", report.samples},
              {"onnxruntime", report.onnxruntime},
              {"threads", report.threads},
              {"results", results},
              {"unavailable", report.unavailable}});
}

void print_row(const SelfTestReport::Result& result) {
  std::string answers = "not compared";
  if (result.snr_db) {
    answers = *result.snr_db == most_decibels ? "exact"
                                              : fmt::format("right ({:.1f} dB)", *result.snr_db);
  }
  if (!result.failure.empty()) answers = "FAILED: " + printable(result.failure);
  fmt::print("{:<10}  {:<8}  {:>9}  {}\n", printable(result.model), result.provider,
             result.p50_ms ? fmt::format("{:.3f}", *result.p50_ms) : "", answers);
}

void print_text(const SelfTestReport& report) {
  for (const std::string& fault : report.faults) fmt::print("{}\n", printable(fault));
  if (!report.faults.empty()) {
    fmt::print("\nThe self-test failed. Copy the whole folder again.\n");
    return;
  }
  fmt::print("All {} files are whole. {}, {}, {}.\n\n", report.files,
             report.onnxruntime.empty() ? "No ONNX Runtime" : "ONNX Runtime " + report.onnxruntime,
             counted(report.threads, "thread"), counted(report.samples, "stored answer"));
  fmt::print("model       provider     p50 ms  answers\n");
  for (const SelfTestReport::Result& result : report.results) print_row(result);
  fmt::print("\nThe self-test {}.", report.passed() ? "passed" : "failed");
  if (const SelfTestReport::Result& best = report.results.front(); best.p50_ms) {
    fmt::print(" The fastest here is {} with --provider {}.", printable(best.model), best.provider);
  }
  fmt::print("\n");
}

Status run(Arguments arguments) {
  if (!arguments.no_timing) arguments.settings.budget = arguments.budget;
  const SelfTestReport report = self_test(
      arguments.folder.empty() ? library_folder().parent_path().string() : arguments.folder,
      arguments.settings);
  for (const auto& [provider, reason] : report.unavailable) log::detail(reason);
  (arguments.json ? print_json : print_text)(report);
  return report.passed() ? Status::done : Status::failed;
}

}  // namespace

Command::Action declare_self_test(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.add("folder", arguments->folder, "DIR", "The bundle (the one that holds this program)");
  flags::provider(command, arguments->settings.providers)
      .help("The providers to test (all that are available)");
  flags::threads(command, arguments->settings.threads);
  command.add("--seconds", arguments->budget.seconds, "S", "Time each provider for this long (2)")
      .between(0.001, 3600);
  command.flag("--no-timing", arguments->no_timing, "Only check the files and the answers");
  flags::json(command, arguments->json);
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
