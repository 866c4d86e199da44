#include "steps/report_text.h"

#include "accuracy/accuracy_report.h"
#include "base/byte_size.h"
#include "base/text.h"
#include "passes/common/trial.h"

namespace ferry::steps {

void ReportText::add(std::string_view title, std::string_view line) {
  text_ += fmt::format("{:<12}{}\n", title, printable(line));
}

void ReportText::add_size(std::uint64_t before, std::uint64_t after) {
  add("size", fmt::format("{} to {} ({:.2f}x)", size_text(before), size_text(after),
                          static_cast<double>(before) / static_cast<double>(after)));
}

void ReportText::add_accuracy(const Accuracy& accuracy) {
  add("accuracy", verification::describe(accuracy));
  add("budget",
      fmt::format("{}: {}", accuracy.is_within_budget ? "holds" : "broken", accuracy.budget));
}

void ReportText::add_speed(const Timing& timing) {
  const auto text_of = [](double ms) {
    return ms < 100 ? fmt::format("{:.3g} ms", ms) : fmt::format("{:.0f} ms", ms);
  };
  const bool is_level =
      timing.speedup() >= passes::least_speedup && timing.speedup() <= passes::timing_noise;
  add("speed", fmt::format("{} to {} here ({:.2f}x{}), on the {} provider with {}",
                           text_of(timing.before_ms), text_of(timing.after_ms), timing.speedup(),
                           is_level ? ", which is within the noise" : "", timing.provider,
                           counted(timing.threads, "thread")));
}

void ReportText::add_objections(const std::vector<std::string>& objections, bool is_written,
                                std::string_view advice) {
  for (const std::string& objection : objections)
    add(is_written ? "forced" : "declined", objection);
  if (is_written || objections.empty()) return;
  add("", fmt::format("nothing was written; {}, or use --force", advice));
}

}  // namespace ferry::steps
