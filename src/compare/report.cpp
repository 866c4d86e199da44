#include "compare/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/difference.h"
#include "base/json.h"
#include "base/report_json.h"
#include "base/text.h"

namespace ferry::verification {
namespace {

using enum Comparison::Verdict;

std::string count_of_samples(const Comparison& comparison) {
  return counted(comparison.samples.size(), "sample");
}

std::string samples_text(const std::vector<std::string>& titles) {
  constexpr std::size_t most_shown = 4;
  std::string text;
  const std::size_t shown = std::min(titles.size(), most_shown);
  for (std::size_t i = 0; i < shown; ++i) {
    text += fmt::format("{:<9}{}\n", i == 0 ? "samples" : "", printable(titles[i]));
  }
  if (titles.size() > shown) text += fmt::format("{:<9}and {} more\n", "", titles.size() - shown);
  return text;
}

std::string outputs_text(const std::vector<OutputComparison>& outputs) {
  std::size_t width = 6;
  for (const auto& output : outputs) width = std::max(width, printable(output.name).size());
  std::string text = fmt::format("\n{:<{}}  largest error  SNR dB   top-1\n", "output", width);
  for (const OutputComparison& output : outputs) {
    const auto& top1 = output.top1_agreement;
    text += fmt::format(
        "{:<{}}  {:>13.3g}  {:>6}  {:>6}{}\n", printable(output.name), width, output.largest_error,
        output.snr_db == most_decibels ? "exact" : fmt::format("{:.1f}", output.snr_db),
        top1 ? fmt::format("{:.1f}%", 100 * *top1) : "-", output.agrees ? "" : "  differs");
  }
  return text;
}

}  // namespace

std::string describe(const Comparison& comparison) {
  if (comparison.verdict == unchecked) return "unchecked: " + comparison.reason;
  if (comparison.verdict == differs) return "differs: " + comparison.reason;
  if (comparison.largest_error == 0) return "agrees exactly on " + count_of_samples(comparison);
  return fmt::format("agrees on {}: largest error {:.2g}, SNR {:.0f} dB",
                     count_of_samples(comparison), comparison.largest_error, comparison.snr_db);
}

std::string to_text(const VerifyReport& report) {
  const Comparison& comparison = report.comparison;
  std::string text =
      fmt::format("first    {} on {}\nsecond   {} on {}\n", printable(report.first.model),
                  report.first.provider, printable(report.second.model), report.second.provider);
  text += samples_text(comparison.samples);
  if (!comparison.outputs.empty()) {
    text += fmt::format("allowed  SNR down to {:g} dB; the precision is {}\n",
                        comparison.min_snr_db, comparison.precision);
    text += outputs_text(comparison.outputs);
  }
  text += "\n";
  for (const std::string& note : comparison.notes) text += "note: " + printable(note) + "\n";
  text += printable(describe(comparison)) + "\n";
  if (const auto& first = report.first_difference) {
    const std::string name = first->node.empty() ? "" : fmt::format(" \"{}\"", first->node);
    text += printable(fmt::format("first {} that differs: {}{}, which makes \"{}\": {}",
                                  report.second.provider == "ncnn" ? "layer" : "node", first->op,
                                  name, first->value, first->reason)) +
            "\n";
  }
  return text;
}

}  // namespace ferry::verification

void ferry::to_json(Json& json, Comparison::Verdict verdict) {
  json = std::array{"agrees", "differs", "unchecked"}.at(static_cast<std::size_t>(verdict));
}

void ferry::to_json(Json& json, const Comparison& comparison) {
  add_fields(json, comparison);
  if (comparison.outputs.empty()) json["largest_error"] = json["snr_db"] = nullptr;
}
