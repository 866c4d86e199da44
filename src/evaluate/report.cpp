#include "evaluate/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "formats/unicode.h"

namespace ferry::evaluation {
namespace {

using Class = Evaluation::Class;

constexpr std::size_t most_classes_shown = 20;
constexpr std::size_t most_cases_shown = 10;
constexpr std::size_t most_in_matrix = 12;

/// The first column is set left and cut to fit, and the others are set right.
std::string aligned(const std::vector<std::vector<std::string>>& rows) {
  constexpr std::size_t widest = 40;
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], code_points(printable(row[i])).size());
  }
  std::string text;
  for (const auto& row : rows) {
    text += fmt::format("{0:{1}.{1}}", printable(row[0]),
                        std::clamp<std::size_t>(widths[0], 1, widest));
    for (std::size_t i = 1; i < row.size(); ++i)
      text += fmt::format("  {:>{}}", printable(row[i]), widths[i]);
    text += '\n';
  }
  return text;
}

std::string summary_text(const EvaluateReport& report) {
  std::vector<std::vector<std::string>> rows = {{""}, {"samples"}};
  const auto figures = figures_of(report.first);
  for (const auto& figure : figures) rows.push_back({std::string(figure.title)});
  const auto add_column = [&](const Evaluation& evaluation) {
    rows[0].push_back(evaluation.model);
    rows[1].push_back(std::to_string(evaluation.samples));
    for (std::size_t i = 0; i < figures.size(); ++i)
      rows[i + 2].push_back(figures[i].text_for(evaluation));
  };
  add_column(report.first);
  if (report.second) add_column(*report.second);
  return aligned(rows);
}

std::string classes_text(const EvaluateReport& report) {
  const auto figures = class_figures_of(report.first);
  const std::vector<std::size_t> order = weakest_first(report.first);
  std::vector<std::vector<std::string>> rows = {{report.first.mae ? "value" : "class", "count"}};
  for (const auto& figure : figures) rows[0].emplace_back(figure.title);
  for (const std::size_t index :
       std::span(order).first(std::min(order.size(), most_classes_shown))) {
    const Class& own = report.first.classes[index];
    auto& row = rows.emplace_back(std::vector{own.label, std::to_string(own.count)});
    for (const auto& figure : figures) {
      row.push_back(figure.text_for(own));
      if (report.second)
        row.back() += fmt::format(
            " /{:>7}", figure.text_for(counterpart_in(*report.second, report.first, index)));
    }
  }
  if (order.size() <= most_classes_shown) return aligned(rows);
  return aligned(rows) +
         fmt::format("These are the weakest of {}; --csv and --html have all.\n", order.size());
}

std::string matrix_text(const Evaluation& evaluation) {
  const std::size_t size = evaluation.confusion.size();
  if (size == 0 || size > most_in_matrix) return "";
  std::vector<std::vector<std::string>> rows = {{"true \\ predicted"}};
  for (std::size_t i = 0; i < size; ++i) {
    rows[0].push_back(fmt::format("{:.10}", evaluation.classes[i].label));
    auto& row = rows.emplace_back(1, evaluation.classes[i].label);
    for (const std::int64_t count : evaluation.confusion[i]) row.push_back(std::to_string(count));
  }
  return "\n" + aligned(rows);
}

std::string cases_text(const std::string& title, std::span<const Evaluation::Case> cases) {
  std::string text = "\n" + title + "\n";
  for (const Evaluation::Case& each : cases.first(std::min(cases.size(), most_cases_shown))) {
    const std::string then =
        each.other_answer.empty() ? "" : fmt::format(", then {:.40}", each.other_answer);
    text += "  " +
            printable(fmt::format("{}: {:.40}{}; the label is {:.40}", each.sample, each.answer,
                                  then, each.truth)) +
            "\n";
  }
  return text;
}

/// A spreadsheet would run a name that starts as a formula does.
std::string csv_cell(std::string_view name) {
  std::string cell = name.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : name) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

template <typename Owner>
std::string Figure<Owner>::text_for(const Owner& owner) const {
  const std::optional<double> value = owner.*member;
  if (!value) return "-";
  return is_share ? fmt::format("{:.1f}%", 100 * *value) : fmt::format("{:.4g}", *value);
}
template struct Figure<Evaluation>;
template struct Figure<Class>;

std::vector<Figure<Evaluation>> figures_of(const Evaluation& evaluation) {
  using E = Evaluation;
  std::vector<Figure<E>> figures = {{"top-1", &E::top1},
                                    {"top-5", &E::top5},
                                    {"exact match", &E::exact_match},
                                    {"micro F1", &E::micro_f1},
                                    {"pixel accuracy", &E::pixel_accuracy},
                                    {"mean IoU", &E::mean_iou},
                                    {"macro F1", &E::macro_f1},
                                    {"MAE", &E::mae, false},
                                    {"RMSE", &E::rmse, false},
                                    {"R2", &E::r2, false},
                                    {"box mAP", &E::map},
                                    {"at IoU 0.5", &E::map50},
                                    {"at IoU 0.75", &E::map75}};
  std::erase_if(figures, [&](const Figure<E>& figure) {
    return !(evaluation.*figure.member) ||
           (figure.member == &E::top5 && evaluation.classes.size() <= 5);
  });
  return figures;
}

std::vector<Figure<Class>> class_figures_of(const Evaluation& evaluation) {
  std::vector<Figure<Class>> figures = {{"precision", &Class::precision},
                                        {"recall", &Class::recall},
                                        {"F1", &Class::f1},
                                        {"IoU", &Class::iou},
                                        {"AP", &Class::ap},
                                        {"MAE", &Class::mae, false},
                                        {"RMSE", &Class::rmse, false},
                                        {"R2", &Class::r2, false}};
  std::erase_if(figures, [&](const Figure<Class>& figure) {
    return std::ranges::none_of(
        evaluation.classes, [&](const Class& each) { return (each.*figure.member).has_value(); });
  });
  return figures;
}

std::vector<std::size_t> weakest_first(const Evaluation& evaluation) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < evaluation.classes.size(); ++i) {
    if (evaluation.classes[i].count > 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    return evaluation.classes[i].ap.value_or(evaluation.classes[i].f1.value_or(0));
  });
  return order;
}

Class counterpart_in(const Evaluation& other, const Evaluation& own, std::size_t index) {
  const std::string& label = own.classes[index].label;
  if (index < other.classes.size() && other.classes[index].label == label)
    return other.classes[index];
  const auto found = std::ranges::find(other.classes, label, &Class::label);
  return found == other.classes.end() ? Class() : *found;
}

std::string changes_text(const EvaluateReport& report) {
  std::string text = counted(report.changes.size(), "answer") + " changed";
  if (report.changes.empty() || !(report.first.top1 || report.first.exact_match)) return text;
  const auto right_by = [&](std::string Evaluation::Case::* answer) {
    return std::ranges::count_if(report.changes,
                                 [&](const auto& each) { return each.*answer == each.truth; });
  };
  return fmt::format("{}: {} to the right one, and {} from it", text,
                     right_by(&Evaluation::Case::other_answer),
                     right_by(&Evaluation::Case::answer));
}

std::string to_text(const EvaluateReport& report) {
  const std::string text = summary_text(report) + "\n" + classes_text(report);
  if (report.second) return text + cases_text(changes_text(report), report.changes);
  return text + matrix_text(report.first) +
         (report.first.mistakes.empty() ? ""
                                        : cases_text("The worst mistakes", report.first.mistakes));
}

std::string to_csv(const EvaluateReport& report) {
  const auto figures = class_figures_of(report.first);
  std::string text = "\xef\xbb\xbfmodel,label,count";  // Excel needs the mark to read UTF-8.
  for (const auto& figure : figures) text.append(",").append(figure.title);
  const auto add_rows = [&](const Evaluation& evaluation) {
    for (const Class& each : evaluation.classes) {
      text +=
          fmt::format("\n{},{},{}", csv_cell(evaluation.model), csv_cell(each.label), each.count);
      for (const auto& figure : figures)
        text += each.*figure.member ? fmt::format(",{:.6g}", *(each.*figure.member)) : ",";
    }
  };
  add_rows(report.first);
  if (report.second) add_rows(*report.second);
  return text + '\n';
}

}  // namespace ferry::evaluation
