#include "deploy/page.h"

#include <algorithm>
#include <span>

#include "accuracy/accuracy_report.h"
#include "base/error.h"
#include "deploy/chart.h"
#include "deploy/choice.h"
#include "deploy/report.h"
#include "deploy/steps.h"
#include "deploy/texts.h"
#include "page/fill.h"
#include "page/html.h"

namespace ferry::deployment {
namespace {

using namespace page;  // NOLINT(*-using-namespace)
using Candidate = DeployReport::Candidate;

std::string tiles(const DeployReport& report) {
  std::string html;
  const Candidate* kept = kept_candidate(report);
  if (kept != nullptr) {
    html +=
        tile(report.target.empty() ? "Speed" : "Speed here", fmt::format("{:.2f}×", kept->speedup),
             fmt::format("{:.3g} ms, from {:.3g} ms", kept->median_ms,
                         report.candidates.front().median_ms));
  }
  const double shrink =
      static_cast<double>(report.source_bytes) / static_cast<double>(report.bytes);
  html += tile("Size", size_text(report.bytes),
               shrink < 1.05 ? "from " + size_text(report.source_bytes)
                             : fmt::format("{:.1f}× smaller", shrink));
  if (kept == nullptr || !kept->accuracy) return html;
  const Accuracy& accuracy = *kept->accuracy;
  const std::string samples =
      fmt::format("on {} {}samples", accuracy.samples, accuracy.is_generated ? "generated " : "");
  if (const Accuracy::Top1* top1 = evaluated_top1(*kept))
    html += tile("Top-1", fmt::format("{:.1f}%", 100 * top1->after), evaluation_text(*top1));
  if (const auto& top1 = accuracy.top1) {
    html += tile(
        "Expected top-1 drop", fmt::format("{:.2f}", top1->expected_drop),
        fmt::format("points; at most {:.2f}, of {:g} allowed", top1->drop_high, report.max_drop));
    return html + tile("Same answer", fmt::format("{:.1f}%", 100 * top1->agreement), samples);
  }
  if (const auto& boxes = accuracy.boxes; boxes && boxes->before > 0) {
    html += tile("Boxes that match", fmt::format("{:.1f}%", 100 * boxes->agreement), samples);
    return html + tile("Box overlap", fmt::format("{:.3f}", boxes->overlap), "mean IoU");
  }
  if (const auto& masks = accuracy.masks) {
    html +=
        tile("Same class", fmt::format("{:.1f}%", 100 * masks->agreement), "of pixels, " + samples);
    return html + tile("Mask overlap", fmt::format("{:.3f}", masks->overlap), "mean IoU");
  }
  if (const auto& flags = accuracy.flags) {
    html += tile("Flags that change",
                 fmt::format("{} of {}", flags->lost + flags->added, flags->count), samples);
    return html +
           tile("Probabilities move", fmt::format("{:.2g}", flags->largest_error), "at most");
  }
  if (!accuracy.values.empty()) {
    const Accuracy::Value& worst = verification::worst_value(accuracy);
    html += tile("RMS error", fmt::format("{:.3g}", worst.rms_error),
                 fmt::format("of {}, whose spread is {:.3g}", worst.label, worst.spread));
    return html + tile("Largest error", fmt::format("{:.3g}", worst.largest_error), samples);
  }
  if (accuracy.cosine)
    html += tile("Mean cosine", fmt::format("{:.4f}", *accuracy.cosine), samples);
  return html + tile("SNR", fmt::format("{:.1f} dB", accuracy.snr_db), samples);
}

std::string warnings(const DeployReport& report) {
  std::string html;
  if (!report.provider_options.empty()) {
    html = fmt::format(
        "<p class=\"warning\">For this speed, run it with {}, as example.cpp does.</p>\n",
        escaped(flags_to_run(report)));
  }
  for (const std::string& warning : report.warnings) {
    html += fmt::format("<p class=\"warning\">{}</p>\n", escaped(warning));
  }
  return html;
}

std::string steps(const DeployReport& report) {
  std::string rows;
  for (const Step& step : report.steps) {
    rows += fmt::format(
        R"(<tr><th>{0}</th><td><span class="badge {1}">{1}</span></td>)"
        R"(<td class="wide">{2}<div class="faint">{3}</div></td><td class="n">{4:.1f} s</td></tr>)"
        "\n",
        escaped(step.name), to_string(step.outcome), escaped(step.result), escaped(step.check),
        step.seconds);
  }
  return section("Steps", "Each result was run against what went in.",
                 table(R"(<th>Step<th>Check<th>Result<th class="n">Time)", rows));
}

std::string candidates(const DeployReport& report) {
  if (report.candidates.empty()) return "";
  const std::uint64_t most_bytes = std::ranges::max(report.candidates, {}, &Candidate::bytes).bytes;
  std::string rows;
  for (const Candidate& each : report.candidates) {
    const std::optional<Accuracy>& accuracy = each.accuracy;
    const std::string_view badge = each.is_kept ? R"(<span class="badge passed">kept</span>)"
                                   : each.is_within_budget
                                       ? ""
                                       : R"(<span class="badge declined">past the budget</span>)";
    rows += fmt::format(
        R"(<tr><th>{}</th><td>{}</td><td class="n">{:.3g}</td><td class="n">{:.3g}</td>)"
        R"(<td class="n">{:.2f}×</td><td class="n">{}</td><td class="n">{}</td>)"
        R"(<td class="n">{}</td>{}</tr>)"
        "\n",
        escaped(name_of(each)), badge, each.median_ms, each.p90_ms, each.speedup,
        accuracy ? fmt::format("{:.1f}", accuracy->snr_db) : "–",
        loss_text(report, each).value_or("–"), size_text(each.bytes),
        bar(static_cast<double>(each.bytes) / static_cast<double>(most_bytes)));
  }
  const std::optional<Accuracy>& first = report.candidates.front().accuracy;
  std::string remark = "Up and to the right is better.";
  if (first && first->top1) remark += " Whiskers are 90% intervals.";
  if (first && !first->budget.empty()) remark += " The budget: " + first->budget + ".";
  const std::string head = fmt::format(
      R"(<th>Candidate<th><th class="n">Median, ms<th class="n">p90, ms<th class="n">Speed)"
      R"(<th class="n">SNR, dB<th class="n">{}<th class="n">Size<th>)",
      has_top1(report) ? "Top-1 drop" : "Of the budget");
  return section(
      "Speed against accuracy", remark,
      fmt::format("<div class=\"scroll\">{}</div>\n", chart_of(report)) + table(head, rows));
}

std::string layers(const DeployReport& report) {
  if (report.slowest_layers.empty()) return "";
  const double most = std::max(report.slowest_layers.front().share, 1e-9);
  std::string rows;
  for (const DeployReport::Layer& layer : report.slowest_layers) {
    rows += fmt::format(R"(<tr><td class="wide">{}</td><td>{}</td><td class="faint">{}</td>)"
                        R"(<td class="n">{:.2f}</td><td class="n">{:.1f}%</td>{}</tr>)"
                        "\n",
                        escaped(layer.name), escaped(layer.op), escaped(layer.kernel),
                        layer.milliseconds, 100 * layer.share, bar(layer.share / most));
  }
  return section(
      "The slowest layers", "Of " + name_of(*kept_candidate(report)) + ".",
      table(R"(<th>Layer<th>Operator<th>Kernel<th class="n">ms<th class="n">Share<th>)", rows));
}

std::string card(const Accuracy::Change& change, const std::optional<DecodeOptions>& thumbnails) {
  std::string image;
  try {
    if (change.is_picture && thumbnails) {
      image =
          fmt::format(R"(<img src="{}" alt="">)", thumbnail_url(change.sample, thumbnails->depth));
    }
  } catch (const Error& error) {
    image = fmt::format(R"(<p class="faint">{}</p>)", escaped(error.what()));
  }
  const auto answer = [&](std::string_view when, const std::string& name, float probability) {
    return fmt::format(R"(<div class="answer{0}"><span>{1}</span><b title="{2}">{2}</b>)"
                       "<span>{3:.0f}%</span></div>",
                       name == change.label ? " right" : "", when, escaped(name),
                       100 * probability);
  };
  return fmt::format(
      "<figure>{0}<figcaption>{1}{2}<div class=\"file\" title=\"{3}\">{3}</div></figcaption>"
      "</figure>\n",
      image, answer("was", change.before, change.probability_before),
      answer("now", change.after, change.probability_after),
      escaped(std::filesystem::path(change.sample).filename().string()));
}

/// The changed top-1 answers of the kept model, or if that is lossless, of the fastest lossy one.
std::string changes(const DeployReport& report, const std::optional<DecodeOptions>& thumbnails) {
  constexpr std::size_t most_shown = 30;
  const Candidate* shown = kept_candidate(report);
  const auto has_top1 = [](const Candidate& each) { return each.accuracy && each.accuracy->top1; };
  if (shown == nullptr || !has_top1(*shown)) return "";
  const Candidate& first = report.candidates.front();
  if (is_exact(*shown, first) && shown->accuracy->top1->changes.empty()) {
    for (const Candidate& each : report.candidates) {
      if (is_exact(each, first) || !has_top1(each)) continue;
      if (shown->is_kept || each.median_ms < shown->median_ms) shown = &each;
    }
  }
  const Accuracy::Top1& top1 = *shown->accuracy->top1;
  const std::span all = top1.changes;
  std::string cards;
  for (const auto& change : all.first(std::min(all.size(), most_shown)))
    cards += card(change, thumbnails);
  std::string remark =
      fmt::format("With {}{}, {}.", name_of(*shown), shown->is_kept ? "" : ", which was not kept",
                  describe_loss(*shown->accuracy));
  if (!all.empty() && !all.front().label.empty()) remark += " Green is the right answer.";
  if (all.size() > most_shown) remark += fmt::format(" report.json lists all {}.", all.size());
  if (!thumbnails && !all.empty() && all.front().is_picture) {
    remark += " --include-samples would show the images.";
  }
  const std::string title = all.empty()      ? "No answer changed"
                            : shown->is_kept ? "Answers that changed"
                                             : "Answers that " + name_of(*shown) + " would change";
  return section(title, remark, "<div class=\"cards\">\n" + cards + "</div>");
}

}  // namespace

std::string to_html(const DeployReport& report, const std::optional<DecodeOptions>& thumbnails) {
  const Candidate* kept = kept_candidate(report);
  const std::string choice = !report.target.empty() ? report.precision + " for " + report.target
                             : kept != nullptr      ? name_of(*kept)
                                                    : report.precision;
  return filled(texts::page, {{"style", std::string(page::style())},
                              {"source", escaped(report.source)},
                              {"choice", escaped(choice)},
                              {"reason", escaped(report.reason)},
                              {"tiles", tiles(report)},
                              {"warnings", warnings(report)},
                              {"sections", candidates(report) + steps(report) +
                                               changes(report, thumbnails) + layers(report)},
                              {"version", FERRY_VERSION},
                              {"conditions", escaped(conditions_of(report))}});
}

}  // namespace ferry::deployment
