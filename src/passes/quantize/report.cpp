#include "passes/quantize/report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/byte_size.h"
#include "base/text.h"
#include "verify/accuracy_report.h"

namespace ferry::passes {
namespace {

using Json = nlohmann::ordered_json;

/// Longer lists are in the JSON.
constexpr std::size_t most_listed = 12;

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string method_text(const QuantizeReport& report) {
  std::string text = report.mode;
  if (!report.target.empty()) text += " for " + report.target;
  if (!report.ranges.empty()) text += fmt::format(", {} ranges", report.ranges);
  text += fmt::format(", {} rounding", report.rounding);
  if (report.weight_bits != 8) text += fmt::format(" to {} bits", report.weight_bits);
  if (report.calibration_samples > 0)
    text += ", from " + counted(report.calibration_samples, "sample");
  return text;
}

std::string speed_text(const QuantizeReport::Timing& timing) {
  const auto text_of = [](double ms) {
    return ms < 100 ? fmt::format("{:.3g} ms", ms) : fmt::format("{:.0f} ms", ms);
  };
  return fmt::format("{} to {} here ({:.2f}x), on the {} provider with {}",
                     text_of(timing.float_ms), text_of(timing.int8_ms),
                     timing.float_ms / timing.int8_ms, timing.provider,
                     counted(timing.threads, "thread"));
}

Json timing_json(const QuantizeReport::Timing& timing) {
  return {{"provider", timing.provider},
          {"threads", timing.threads},
          {"float_ms", timing.float_ms},
          {"int8_ms", timing.int8_ms}};
}

}  // namespace

std::string describe(const QuantizeReport::Saturation& saturation) {
  if (saturation.possible == 0) return "it cannot saturate on stock ONNX Runtime";
  return fmt::format(
      "on x86 without VNNI, stock ONNX Runtime {} saturate in {}; use --reduce-range, or set "
      "session.x64quantprecision=1 there, as ferry does",
      saturation.seen > 0 ? "would" : "could",
      counted(saturation.seen > 0 ? saturation.seen : saturation.possible, "layer"));
}

std::string to_text(const QuantizeReport& report) {
  std::string text;
  const auto add_line = [&](std::string_view title, const std::string& line) {
    text += fmt::format("{:<12}{}\n", title, printable(line));
  };
  const auto add_list = [&](std::string_view title, const auto& items, const auto& line_of) {
    for (std::size_t i = 0; i < items.size() && i < most_listed; ++i) {
      add_line(i == 0 ? title : "", line_of(items[i]));
    }
    if (items.size() <= most_listed) return;
    add_line("", fmt::format("and {} more, which --json lists", items.size() - most_listed));
  };
  add_line("method", method_text(report));
  add_line("int8", fmt::format("{} of {}", report.int8_layers,
                               counted(report.int8_layers + report.float_layers.size(), "layer")));
  add_list("float", report.float_layers, [](const QuantizeReport::FloatLayer& layer) {
    return layer.layer + ": " + layer.reason;
  });
  add_list("mixed", report.mixed_tensors, [](const std::string& name) {
    return name + " stays float: its parts differ in scale";
  });
  add_line("size",
           fmt::format(
               "{} to {} ({:.2f}x)", size_text(report.bytes_before), size_text(report.bytes_after),
               static_cast<double>(report.bytes_before) / static_cast<double>(report.bytes_after)));
  add_line("accuracy", verification::describe(report.accuracy));
  add_line("budget", fmt::format("{}: {}", report.accuracy.is_within_budget ? "holds" : "broken",
                                 report.accuracy.budget));
  if (report.timing) add_line("speed", speed_text(*report.timing));
  add_line("saturation", describe(report.saturation));
  for (const std::string& objection : report.objections) {
    add_line(report.is_written ? "forced" : "declined", objection);
  }
  if (!report.is_written && !report.objections.empty()) {
    add_line("", report.accuracy.is_within_budget
                     ? "nothing was written; name another machine with --target, or use --force"
                     : "nothing was written; allow more with --max-drop, or use --force");
  }
  return text;
}

std::string to_json_text(const QuantizeReport& report) {
  Json float_layers = Json::array();
  for (const QuantizeReport::FloatLayer& layer : report.float_layers) {
    float_layers.push_back({{"layer", layer.layer}, {"reason", layer.reason}});
  }
  const auto or_null = [](const std::string& word) { return word.empty() ? Json() : Json(word); };
  const Json json = {
      {"written", report.is_written},
      {"objections", report.objections},
      {"mode", report.mode},
      {"target", or_null(report.target)},
      {"ranges", or_null(report.ranges)},
      {"rounding", report.rounding},
      {"weight_bits", report.weight_bits},
      {"calibration_samples", report.calibration_samples},
      {"int8_layers", report.int8_layers},
      {"float_layers", float_layers},
      {"mixed_tensors", report.mixed_tensors},
      {"bytes_before", report.bytes_before},
      {"bytes_after", report.bytes_after},
      {"accuracy", verification::to_json(report.accuracy)},
      {"saturation", {{"possible", report.saturation.possible}, {"seen", report.saturation.seen}}},
      {"timing", report.timing ? timing_json(*report.timing) : Json()},
      {"warnings", report.warnings}};
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace ferry::passes
