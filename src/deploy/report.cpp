#include "deploy/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "accuracy/accuracy_report.h"
#include "base/report_json.h"
#include "base/tensor.h"
#include "base/text.h"
#include "deploy/steps.h"

namespace ferry::deployment {
namespace {

using Candidate = DeployReport::Candidate;

std::string row(std::string_view title, const std::string& text) {
  return fmt::format("{:<10}{}\n", title, printable(text));
}

std::string candidates_text(const DeployReport& report) {
  std::size_t width = 0;
  for (const Candidate& each : report.candidates) {
    width = std::max(width, printable(name_of(each)).size());
  }
  constexpr std::string_view format = "{:<{}}  {:>9}  {:>6}  {:>9}  {:>6}  {:>14}{}\n";
  std::string text = fmt::format(format, "", width, "median ms", "speed", "size", "SNR dB",
                                 has_top1(report) ? "top-1 drop" : "of budget", "");
  for (const Candidate& each : report.candidates) {
    const std::optional<Accuracy>& accuracy = each.accuracy;
    text +=
        fmt::format(format, printable(name_of(each)), width, fmt::format("{:.2f}", each.median_ms),
                    fmt::format("{:.2f}x", each.speedup), size_text(each.bytes),
                    accuracy ? fmt::format("{:.1f}", accuracy->snr_db) : "-",
                    loss_text(report, each).value_or("-"),
                    each.is_kept            ? "  kept"
                    : each.is_within_budget ? ""
                                            : "  past the budget");
  }
  return text + "\n" + row("timed", conditions_of(report));
}

}  // namespace

std::string_view to_string(DeployReport::Step::Outcome outcome) {
  constexpr std::array words = {"passed", "unchecked", "declined", "skipped", "failed"};
  return words.at(static_cast<std::size_t>(outcome));
}

std::string name_of(const Candidate& candidate) {
  return fmt::format(
      "{}{}{} on {}{}", candidate.is_pruned ? "pruned " : "", candidate.is_fused ? "fused " : "",
      candidate.precision, candidate.provider == "cpu" ? "ONNX Runtime" : candidate.provider,
      candidate.provider_options.contains("trt_fp16_enable") ? ", by its option" : "");
}

std::string conditions_of(const DeployReport& report) {
  std::string text;
  for (const auto& [name, shape] : report.timed_shapes) {
    text += fmt::format("{} {}, ", name, describe(shape));
  }
  return text + fmt::format("{}, {}, ONNX Runtime {}", counted(report.threads, "thread"),
                            report.instruction_set, report.onnxruntime);
}

std::string flags_to_run(const DeployReport& report) {
  std::string flags = "--provider " + report.provider;
  for (const auto& [key, value] : report.provider_options) {
    flags += fmt::format(" --provider-option {}={}", key, value);
  }
  return flags;
}

bool has_top1(const DeployReport& report) {
  return std::ranges::any_of(report.candidates, [](const Candidate& each) {
    return each.accuracy && each.accuracy->top1;
  });
}

std::optional<std::string> loss_text(const DeployReport& report, const Candidate& candidate) {
  const std::optional<Accuracy>& accuracy = candidate.accuracy;
  if (!accuracy) return std::nullopt;
  if (const auto& top1 = accuracy->top1) {
    // The budget is held against the upper end.
    return fmt::format("{:.2f}", top1->expected_drop) +
           (top1->drop_high < 0.005 ? "" : fmt::format(" (to {:.2f})", top1->drop_high));
  }
  if (has_top1(report)) return std::nullopt;
  return fmt::format("{:.0f}%", 100 * accuracy->budget_used);
}

const Accuracy::Top1* evaluated_top1(const Candidate& candidate) {
  const std::optional<Accuracy>& accuracy = candidate.accuracy;
  return accuracy && accuracy->top1 && accuracy->top1->labelled > 0 ? &*accuracy->top1 : nullptr;
}

std::string evaluation_text(const Accuracy::Top1& top1) {
  return fmt::format("from {:.1f}%, on {}", 100 * top1.before,
                     counted(top1.labelled, "labelled sample"));
}

std::string describe_loss(Accuracy accuracy) {
  if (accuracy.top1) accuracy.top1->labelled = 0;
  return verification::describe(accuracy);
}

const Candidate* kept_candidate(const DeployReport& report) {
  const auto found = std::ranges::find(report.candidates, true, &Candidate::is_kept);
  return found == report.candidates.end() ? nullptr : &*found;
}

std::string to_text(const DeployReport& report) {
  std::string text;
  for (const DeployReport::Step& step : report.steps) {
    const bool has_made_nothing =
        step.outcome == Step::Outcome::skipped || step.outcome == Step::Outcome::failed;
    text += row(step.name, has_made_nothing
                               ? fmt::format("{}: {}", to_string(step.outcome), step.result)
                               : step.result);
    if (!step.check.empty()) text += row("", step.check);
  }
  const Candidate* kept = kept_candidate(report);
  if (kept != nullptr) {
    text += "\n" + candidates_text(report);
    if (kept->accuracy) text += row("budget", kept->accuracy->budget);
    if (const Accuracy::Top1* top1 = evaluated_top1(*kept))
      text += row("top-1", fmt::format("{:.1f}%, {}", 100 * top1->after, evaluation_text(*top1)));
  }
  const bool is_here = kept != nullptr && report.target.empty();
  text += row("kept", is_here ? name_of(*kept) : report.precision) + row("because", report.reason);
  if (!report.provider_options.empty()) text += row("run with", flags_to_run(report));
  return text + row("wrote", fmt::format("{}: {}", report.folder, fmt::join(report.files, " ")));
}

}  // namespace ferry::deployment

void ferry::to_json(Json& json, DeployReport::Step::Outcome outcome) {
  json = deployment::to_string(outcome);
}
