#include "compare/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/difference.h"
#include "base/json.h"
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
  return fmt::format("agrees on {}: largest error {:.2g}, signal to error {:.0f} dB",
                     count_of_samples(comparison), comparison.largest_error, comparison.snr_db);
}

std::string to_text(const VerifyReport& report) {
  const Comparison& comparison = report.comparison;
  std::string text =
      fmt::format("first    {} on {}\nsecond   {} on {}\n", printable(report.first.model),
                  report.first.provider, printable(report.second.model), report.second.provider);
  text += samples_text(comparison.samples);
  if (!comparison.outputs.empty()) {
    text += fmt::format("allowed  signal to error down to {:g} dB; the precision is {}\n",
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

Json to_json(const Comparison& comparison) {
  constexpr std::array verdicts = {"agrees", "differs", "unchecked"};
  const auto figure = [&](double value) {
    return comparison.outputs.empty() ? Json() : Json(value);
  };
  Json outputs = Json::array();
  for (const OutputComparison& output : comparison.outputs) {
    outputs.push_back({{"name", output.name},
                       {"agrees", output.agrees},
                       {"largest_error", output.largest_error},
                       {"snr_db", output.snr_db},
                       {"top1_agreement", or_null(output.top1_agreement)}});
  }
  return {{"verdict", verdicts.at(static_cast<std::size_t>(comparison.verdict))},
          {"reason", comparison.reason},
          {"largest_error", figure(comparison.largest_error)},
          {"snr_db", figure(comparison.snr_db)},
          {"precision", comparison.precision},
          {"min_snr_db", comparison.min_snr_db},
          {"outputs", outputs},
          {"samples", comparison.samples},
          {"notes", comparison.notes}};
}

std::string to_json_text(const VerifyReport& report) {
  const auto side = [](const VerifyReport::Side& each) {
    return Json{{"model", each.model}, {"provider", each.provider}};
  };
  Json json = {{"first", side(report.first)}, {"second", side(report.second)}};
  json.update(to_json(report.comparison));
  const auto& first = report.first_difference;
  json["first_difference"] = first ? Json{{"node", first->node},
                                          {"op", first->op},
                                          {"value", first->value},
                                          {"reason", first->reason}}
                                   : Json();
  return json_text(json);
}

}  // namespace ferry::verification
