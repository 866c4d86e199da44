#include "steps/prune_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "accuracy/accuracy_report.h"
#include "base/text.h"
#include "steps/report_text.h"

namespace ferry::steps {
namespace {

using Layers = std::vector<PruneReport::Layer>;

double share_left(const PruneReport::Layer& layer) {
  return static_cast<double>(layer.channels_after) / static_cast<double>(layer.channels_before);
}

void add_layers(const Layers& layers, ReportText& text) {
  Layers cut, fixed;
  for (const PruneReport::Layer& layer : layers) {
    if (share_left(layer) < 1) cut.push_back(layer);
    if (!layer.obstacle.empty()) fixed.push_back(layer);
  }
  std::ranges::stable_sort(cut, {}, share_left);
  text.add("pruned", fmt::format("{} of {}", cut.size(), counted(layers.size(), "layer")));
  text.add_list("", cut, [](const PruneReport::Layer& layer) {
    return fmt::format("{}: {} to {} channels", layer.name, layer.channels_before,
                       layer.channels_after);
  });
  text.add_list("left whole", fixed,
                [](const PruneReport::Layer& layer) { return layer.name + ": " + layer.obstacle; });
}

void add_curve(const std::vector<PruneReport::Point>& curve, ReportText& text) {
  const auto has_top1 = [](const PruneReport::Point& point) {
    return point.accuracy.top1.has_value();
  };
  const bool is_classifier = std::ranges::all_of(curve, has_top1);
  text.add("curve", fmt::format("speed-up  FLOPs              SNR  {}budget",
                                is_classifier ? "same top-1  expected drop  " : ""));
  for (const auto& [speedup, flops_left, parameters, accuracy] : curve) {
    const std::string top1 =
        is_classifier ? fmt::format("{:9.1f}%  {:13.2f}  ", 100 * accuracy.top1->agreement,
                                    accuracy.top1->expected_drop)
                      : "";
    text.add("",
             fmt::format("{:7.2f}x  {:4.0f}%  {:12.1f} dB  {}{}", speedup, 100 * flops_left,
                         accuracy.snr_db, top1, accuracy.is_within_budget ? "holds" : "broken"));
  }
}

std::string advice_for(const PruneReport& report) {
  double best = 1;
  for (const PruneReport::Point& point : report.curve) {
    if (point.accuracy.is_within_budget) best = std::max(best, point.speedup);
  }
  if (best < 1.01) return "ask for less, allow more with --max-drop";
  return fmt::format("ask for {:.2f}, where the budget held, allow more with --max-drop", best);
}

}  // namespace

std::string to_text(const PruneReport& report) {
  ReportText text;
  text.add("method",
           fmt::format("{:.2f}x in {} where {:g}x was asked, from {}", report.speedup,
                       report.measure == "flops" ? "arithmetic" : "time", report.speedup_wanted,
                       counted(report.calibration_samples, "sample")));
  add_layers(report.layers, text);
  text.add_size(report.bytes_before, report.bytes_after);
  text.add_accuracy(report.accuracy);
  text.add_speed(report.timing);
  if (report.curve.size() > 1) add_curve(report.curve, text);
  text.add_objections(report.objections, report.is_written, advice_for(report));
  return text.text();
}

}  // namespace ferry::steps
