// The errors of each of a regression's values, in its own units.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "evaluate/scorer.h"

namespace ferry::evaluation {
namespace {

using Values = std::vector<double>;

/// Under the model's names for them, or else in its order. Nothing if one is missing.
std::optional<Values> values_in(const Entry& entry, const verification::ClassNames& names) {
  std::vector<std::string> cells;
  if (const auto columns = columns_of_classes(entry, names)) {
    for (const std::size_t column : *columns) cells.push_back(entry.cells[column]);
  } else if (names.count() == 1) {
    cells = {label_cell(entry)};
  } else if (entry.cells.size() == names.count() && (entry.header->empty() || !names.has_names())) {
    cells = entry.cells;
  } else {
    refuse(
        "{}: expected a column for each of the model's {} values, headed with its name, such as "
        "\"{}\"",
        entry.place, names.count(), names.name(0));
  }
  Values values;
  for (const std::string& cell : cells) {
    if (cell.empty()) return std::nullopt;
    if (!number_in(cell)) refuse("{}: a value is \"{}\", expected a number", entry.place, cell);
    values.push_back(*number_in(cell));
  }
  return values;
}

class ValueScorer : public Scorer {
 public:
  explicit ValueScorer(const Setting& setting)
      : names_(setting.classes), truths_(setting.data.titles.size()), columns_(names_.count()) {
    for (const Entry& entry : setting.data.entries) {
      const std::optional<Values> values = values_in(entry, names_);
      std::optional<Values>& known = truths_[entry.sample];
      if (known && known != values)
        refuse("{}: an earlier row gives that sample other values; remove the wrong one",
               entry.place);
      known = values;
    }
  }

  bool is_labelled(std::size_t sample) const override { return truths_[sample].has_value(); }
  AnswerOptions asks() const override { return {}; }

  Verdict add(std::size_t sample, const Answer& answer) override {
    const Values& truth = *truths_[sample];
    Values given;
    for (const Measurement& each : answer.as<std::vector<Measurement>>())
      given.push_back(each.value);
    if (given.size() != truth.size())
      fail("the model gives {} values, expected {}", given.size(), truth.size());
    double fault = 0;
    ++count_;
    for (std::size_t i = 0; i < truth.size(); ++i) {
      Column& column = columns_[i];
      const double error = given[i] - truth[i], deviation = truth[i] - column.mean;
      column.errors += std::abs(error);
      column.squared_errors += error * error;
      column.mean += deviation / count_;
      column.squared_deviations += deviation * (truth[i] - column.mean);
      fault += error * error;
    }
    return {fmt::format("{:.4g}", fmt::join(truth, " ")),
            fmt::format("{:.4g}", fmt::join(given, " ")), fault};
  }

  void report(Evaluation& evaluation) const override {
    for (int i = 0; i < std::ssize(columns_); ++i) {
      const Column& column = columns_[i];
      evaluation.classes.push_back(
          {.label = names_.name(i),
           .count = count_,
           .mae = column.errors / count_,
           .rmse = std::sqrt(column.squared_errors / count_),
           .r2 = column.squared_deviations > 0
                     ? 1 - column.squared_errors / column.squared_deviations
                     : static_cast<double>(column.squared_errors == 0)});
    }
    evaluation.mae = mean_of(evaluation, &Evaluation::Class::mae);
    evaluation.rmse = mean_of(evaluation, &Evaluation::Class::rmse);
    evaluation.r2 = mean_of(evaluation, &Evaluation::Class::r2);
  }

 private:
  struct Column {
    double errors = 0, squared_errors = 0;
    double mean = 0, squared_deviations = 0;  ///< Of the labels.
  };

  verification::ClassNames names_;
  std::vector<std::optional<Values>> truths_;
  std::vector<Column> columns_;
  std::int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<Scorer> score_values(const Setting& setting) {
  return std::make_unique<ValueScorer>(setting);
}

}  // namespace ferry::evaluation
