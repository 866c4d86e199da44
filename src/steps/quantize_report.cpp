#include "steps/quantize_report.h"

#include <fmt/format.h>

#include "accuracy/accuracy_report.h"
#include "base/text.h"
#include "steps/report_text.h"

namespace ferry::steps {
namespace {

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

}  // namespace

std::string describe(const QuantizeReport::Saturation& saturation) {
  if (saturation.possible == 0) return "it cannot saturate on stock ONNX Runtime";
  return fmt::format(
      "it is for its target alone: on x86 without VNNI, stock ONNX Runtime {} saturate in {}",
      saturation.seen > 0 ? "would" : "could",
      counted(saturation.seen > 0 ? saturation.seen : saturation.possible, "layer"));
}

std::string to_text(const QuantizeReport& report) {
  ReportText text;
  text.add("method", method_text(report));
  text.add("int8", fmt::format("{} of {}", report.int8_layers,
                               counted(report.int8_layers + report.float_layers.size(), "layer")));
  text.add_list("float", report.float_layers, [](const QuantizeReport::FloatLayer& layer) {
    return layer.layer + ": " + layer.reason;
  });
  text.add_list("mixed", report.mixed_tensors, [](const std::string& name) {
    return name + " stays float: its parts differ in scale";
  });
  text.add_size(report.bytes_before, report.bytes_after);
  text.add_accuracy(report.accuracy);
  if (report.timing) text.add_speed(*report.timing);
  text.add("saturation", describe(report.saturation));
  text.add_objections(report.objections, report.is_written,
                      report.accuracy.is_within_budget ? "name another machine with --target"
                                                       : "allow more with --max-drop");
  return text.text();
}

}  // namespace ferry::steps
