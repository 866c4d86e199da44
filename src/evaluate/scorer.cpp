#include "evaluate/scorer.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace ferry::evaluation {

using verification::ClassNames;

int Setting::class_named(const std::string& cell, const std::string& place) const {
  const std::optional<int> found = classes.find(cell);
  if (found && *found != ClassNames::ambiguous) return *found;
  refuse(
      "{}: the model has {} class \"{}\"; expected a name such as \"{}\" or a number from 0, or "
      "give the names in class order with --labels",
      place, found ? "more than one" : "no", cell, classes.name(0));
}

Evaluation::Class Tally::figures(std::string label) const {
  const auto hits = static_cast<double>(right);
  return {std::move(label), actual, share(hits, predicted), share(hits, actual),
          share(2 * hits, actual + predicted)};
}

std::vector<Tally> tallies_of(const Confusion& confusion) {
  std::vector<Tally> tallies(confusion.size());
  for (std::size_t truth = 0; truth < confusion.size(); ++truth) {
    tallies[truth].right = confusion[truth][truth];
    for (std::size_t answer = 0; answer < confusion.size(); ++answer) {
      tallies[truth].actual += confusion[truth][answer];
      tallies[answer].predicted += confusion[truth][answer];
    }
  }
  return tallies;
}

void report_tallies(const std::vector<Tally>& tallies, const ClassNames& classes,
                    Evaluation& evaluation) {
  double sum = 0, present = 0;
  for (int i = 0; i < std::ssize(tallies); ++i) {
    sum += *evaluation.classes.emplace_back(tallies[i].figures(classes.name(i))).f1;
    present += tallies[i].actual + tallies[i].predicted > 0;
  }
  evaluation.macro_f1 = share(sum, present);
}

double mean_of(const Evaluation& evaluation, std::optional<double> Evaluation::Class::* figure) {
  double sum = 0, count = 0;
  for (const Evaluation::Class& each : evaluation.classes) {
    sum += (each.*figure).value_or(0);
    count += (each.*figure).has_value();
  }
  return share(sum, count);
}

const std::string& label_cell(const Entry& entry) {
  if (entry.cells.size() == 1) return entry.cells[0];
  for (const std::string_view word :
       {"label", "class", "categor", "target", "tag", "score", "value"}) {
    for (std::size_t i = 0; i < std::min(entry.header->size(), entry.cells.size()); ++i) {
      if (verification::folded_case((*entry.header)[i]).starts_with(word)) return entry.cells[i];
    }
  }
  refuse(
      "{}: any of {} columns could hold the label; head the right one \"label\", or each with the "
      "model's name for it",
      entry.place, entry.cells.size());
}

std::optional<std::vector<std::size_t>> columns_of_classes(const Entry& entry,
                                                           const ClassNames& classes) {
  std::vector<std::size_t> columns(classes.count(), SIZE_MAX);
  for (std::size_t i = 0; i < std::min(entry.header->size(), entry.cells.size()); ++i) {
    if (const int found = classes.find((*entry.header)[i]).value_or(-1); found >= 0)
      columns[found] = i;
  }
  return std::ranges::count(columns, SIZE_MAX) == 0 ? std::optional(columns) : std::nullopt;
}

std::optional<double> number_in(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  if (cell.starts_with('+')) cell.erase(0, 1);
  double number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return error == std::errc() && end == cell.data() + cell.size() && std::isfinite(number)
             ? std::optional(number)
             : std::nullopt;
}

}  // namespace ferry::evaluation
