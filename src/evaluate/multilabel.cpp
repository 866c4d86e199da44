// Each label's precision and recall, for a model that may give a sample any number of them.
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.h"
#include "evaluate/scorer.h"
#include "image/labels.h"

namespace ferry::evaluation {
namespace {

using Labels = std::set<int>;

bool is_raised(const std::string& cell, const std::string& place) {
  const std::string word = verification::folded_case(cell);
  if (word == "true" || word == "yes" || word == "x" || number_in(word) == 1) return true;
  if (word == "false" || word == "no" || word.empty() || number_in(word) == 0) return false;
  refuse("{}: a label's cell is \"{}\", expected 1 or 0", place, cell);
}

/// A name may hold a separator itself, so the whole is tried first.
void add_listed(const std::string& list, std::string_view separators, const Setting& setting,
                const std::string& place, Labels& labels) {
  if (list.empty()) return;
  if (separators.empty() || setting.classes.find(list)) {
    labels.insert(setting.class_named(list, place));
    return;
  }
  for (const auto part : std::views::split(list, separators[0]))
    add_listed(std::string(trimmed({part.begin(), part.end()})), separators.substr(1), setting,
               place, labels);
}

class LabelScorer : public Scorer {
 public:
  explicit LabelScorer(const Setting& setting)
      : classes_(setting.classes),
        threshold_(setting.threshold.value_or(0.5)),
        truths_(setting.data.titles.size()),
        tallies_(classes_.count()) {
    for (const Entry& entry : setting.data.entries) {
      Labels& labels =
          truths_[entry.sample] ? *truths_[entry.sample] : truths_[entry.sample].emplace();
      const auto columns = columns_of_classes(entry, classes_);
      if (!columns) add_listed(label_cell(entry), ";|, ", setting, entry.place, labels);
      for (int i = 0; columns && i < std::ssize(*columns); ++i) {
        if (is_raised(entry.cells[(*columns)[i]], entry.place)) labels.insert(i);
      }
    }
  }

  bool is_labelled(std::size_t sample) const override { return truths_[sample].has_value(); }
  AnswerOptions asks() const override { return {.threshold = threshold_}; }

  Verdict add(std::size_t sample, const Answer& answer) override {
    const Labels& truth = *truths_[sample];
    Labels raised;
    for (const Prediction& each : answer.as<std::vector<Prediction>>()) raised.insert(each.index);
    std::size_t wrong = truth.size() + raised.size();
    for (const int label : truth) ++tallies_[label].actual;
    for (const int label : raised) {
      ++tallies_.at(label).predicted;
      tallies_[label].right += truth.contains(label);
      wrong -= 2 * truth.count(label);
    }
    exact_ += wrong == 0;
    return {names_of(truth), names_of(raised), static_cast<double>(wrong)};
  }

  void report(Evaluation& evaluation) const override {
    Tally all;
    for (const auto& [actual, predicted, right] : tallies_)
      all = {all.actual + actual, all.predicted + predicted, all.right + right};
    evaluation.exact_match = share(exact_, evaluation.samples);
    evaluation.micro_f1 = all.figures("").f1;
    report_tallies(tallies_, classes_, evaluation);
  }

 private:
  std::string names_of(const Labels& labels) const {
    std::vector<std::string> names;
    for (const int label : labels) names.push_back(classes_.name(label));
    return names.empty() ? "none" : fmt::to_string(fmt::join(names, "; "));
  }

  verification::ClassNames classes_;
  double threshold_;
  std::vector<std::optional<Labels>> truths_;
  std::vector<Tally> tallies_;
  double exact_ = 0;
};

}  // namespace

std::unique_ptr<Scorer> score_labels(const Setting& setting) {
  return std::make_unique<LabelScorer>(setting);
}

}  // namespace ferry::evaluation
