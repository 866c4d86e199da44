#include <algorithm>
#include <numeric>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "evaluate/report.h"
#include "evaluate/texts.h"
#include "page/fill.h"
#include "page/html.h"

namespace ferry::evaluation {
namespace {

using namespace page;  // NOLINT(*-using-namespace)

constexpr std::size_t most_in_matrix = 24;
constexpr std::size_t most_cards = 60;
constexpr std::size_t most_failures = 20;

std::string tiles(const EvaluateReport& report) {
  std::string html;
  for (const auto& figure : figures_of(report.first)) {
    html += tile(figure.title, figure.text_for(report.first),
                 report.second ? "the second: " + figure.text_for(*report.second) : "");
  }
  return html;
}

std::string warnings(const EvaluateReport& report) {
  std::vector<std::string> lines = report.warnings;
  const std::vector<std::string>& failures = report.first.failures;
  for (std::size_t i = 0; i < std::min(failures.size(), most_failures); ++i)
    lines.push_back("left out " + failures[i]);
  std::string html;
  for (const std::string& line : lines)
    html += fmt::format("<p class=\"warning\">{}</p>\n", escaped(line));
  return html;
}

/// All classes if they are few, and otherwise those of the pairs that are confused most.
std::vector<std::size_t> classes_to_show(const Evaluation& evaluation) {
  const auto& confusion = evaluation.confusion;
  std::vector<std::size_t> shown(confusion.size() <= most_in_matrix ? confusion.size() : 0);
  std::iota(shown.begin(), shown.end(), 0);
  if (!shown.empty()) return shown;
  std::vector<std::tuple<std::int64_t, std::size_t, std::size_t>> cells;
  for (std::size_t truth = 0; truth < confusion.size(); ++truth) {
    for (std::size_t answer = 0; answer < confusion.size(); ++answer) {
      if (truth != answer && confusion[truth][answer] > 0)
        cells.emplace_back(-confusion[truth][answer], truth, answer);
    }
  }
  std::ranges::sort(cells);
  for (const auto& [count, truth, answer] : cells) {
    for (const std::size_t index : {truth, answer}) {
      if (shown.size() < most_in_matrix && std::ranges::count(shown, index) == 0)
        shown.push_back(index);
    }
  }
  return shown;
}

std::string matrix(const Evaluation& evaluation, bool names_model) {
  const std::vector<std::size_t> shown = classes_to_show(evaluation);
  if (shown.empty()) return "";
  std::string head = "<th>", rows;
  for (const std::size_t truth : shown) {
    const Evaluation::Class& own = evaluation.classes[truth];
    head += fmt::format("<th><span>{}</span>", escaped(own.label));
    rows += fmt::format(R"(<tr><th title="{0}">{0}</th>)", escaped(own.label));
    for (const std::size_t answer : shown) {
      const std::int64_t count = evaluation.confusion[truth][answer];
      rows += count == 0 ? "<td></td>"
                         : fmt::format(R"(<td class="{}" style="--share:{:.0f}%">{}</td>)",
                                       truth == answer ? "hit" : "miss",
                                       10 + 50.0 * count / own.count, count);
    }
    rows += "</tr>\n";
  }
  std::string remark = fmt::format("A row is the true class, and a column the answer, in {}.",
                                   evaluation.mean_iou ? "pixels" : "samples");
  if (shown.size() < evaluation.confusion.size())
    remark += fmt::format(" These {} of {} classes are confused most.", shown.size(),
                          evaluation.confusion.size());
  return section(
      names_model ? "Confusion of " + evaluation.model : "Confusion", remark,
      fmt::format("<div class=\"scroll\"><table class=\"matrix\">\n<tr>{}</tr>\n{}</table></div>",
                  head, rows));
}

std::string classes(const EvaluateReport& report) {
  const auto figures = class_figures_of(report.first);
  std::string head = R"(<th><th class="n">count)", rows;
  for (const auto& figure : figures) head += fmt::format(R"(<th class="n">{})", figure.title);
  for (const std::size_t index : weakest_first(report.first)) {
    const Evaluation::Class& own = report.first.classes[index];
    rows += fmt::format(R"(<tr><td class="wide">{}</td><td class="n">{}</td>)", escaped(own.label),
                        own.count);
    for (const auto& figure : figures) {
      const std::string other =
          report.second
              ? " / " + figure.text_for(counterpart_in(*report.second, report.first, index))
              : "";
      rows += fmt::format(R"(<td class="n">{}<span class="faint">{}</span></td>)",
                          figure.text_for(own), other);
    }
    rows += "</tr>\n";
  }
  return section(report.first.mae ? "Each value" : "Each class",
                 report.second      ? "The first model, and then the second."
                 : report.first.mae ? "In its own units."
                                    : "The weakest first.",
                 table(head, rows));
}

std::string card(const Evaluation::Case& sample, int depth) {
  std::string shown = sample.text.empty() ? "" : "<p>" + escaped(sample.text) + "</p>";
  try {
    if (sample.is_picture)
      shown = fmt::format(R"(<img src="{}" alt="">)", thumbnail_url(sample.sample, depth));
  } catch (const Error& error) {
    shown = fmt::format(R"(<p class="faint">{}</p>)", escaped(error.what()));
  }
  const auto line = [&](std::string_view title, const std::string& words) {
    return fmt::format(
        R"(<div class="answer worded{0}"><span>{1}</span><b title="{2}">{2}</b></div>)",
        words == sample.truth && title != "label" ? " right" : "", title, escaped(words));
  };
  const std::string answers = sample.other_answer.empty() ? line("model", sample.answer)
                                                          : line("first", sample.answer) +
                                                                line("second", sample.other_answer);
  return fmt::format(
      "<figure>{}<figcaption>{}{}<div class=\"file\">{}</div></figcaption></figure>\n", shown,
      line("label", sample.truth), answers,
      escaped(std::filesystem::path(sample.sample).filename().string()));
}

std::string cards(const std::string& title, const std::string& remark,
                  std::span<const Evaluation::Case> cases, int depth) {
  if (cases.empty()) return "";
  std::string html;
  for (const Evaluation::Case& each : cases.first(std::min(cases.size(), most_cards)))
    html += card(each, depth);
  return section(title, remark, "<div class=\"cards\">\n" + html + "</div>");
}

}  // namespace

std::string to_html(const EvaluateReport& report, int depth) {
  const Evaluation& first = report.first;
  std::string sections =
      cards("Answers that changed", changes_text(report) + ".", report.changes, depth) +
      matrix(first, report.second.has_value());
  if (report.second) sections += matrix(*report.second, /*names_model=*/true);
  sections +=
      cards("The worst mistakes",
            "Of " + first.model + (first.top1 ? ", the surest first." : ", the largest first."),
            first.mistakes, depth);
  return filled(
      texts::page,
      {{"style", std::string(style())},
       {"models", escaped(first.model + (report.second ? " and " + report.second->model : ""))},
       {"samples", counted(first.samples, "labelled sample")},
       {"tiles", tiles(report)},
       {"warnings", warnings(report)},
       {"sections", sections + classes(report)},
       {"version", FERRY_VERSION}});
}

}  // namespace ferry::evaluation
