// Top-1, top-5 and the confusion matrix.
#include <algorithm>

#include "base/error.h"
#include "data/labelling.h"
#include "evaluate/scorer.h"

namespace ferry::evaluation {
namespace {

using verification::ClassNames;

/// Past it the matrix would take gigabytes.
constexpr std::size_t most_classes_in_matrix = 4096;

/// A model with one score tells two classes apart.
ClassNames with_negative(const ClassNames& classes) {
  if (classes.count() != 1) return classes;
  if (!classes.has_names()) return {{}, 2};
  return {{"not " + classes.name(0), classes.name(0)}, 2};
}

class ClassScorer : public Scorer {
 public:
  explicit ClassScorer(Setting setting)
      : has_one_score_(setting.classes.count() == 1),
        classes_(setting.classes = with_negative(setting.classes)),
        truths_(setting.data.titles.size()),
        tallies_(classes_.count()) {
    if (classes_.count() <= most_classes_in_matrix)
      confusion_.assign(classes_.count(), std::vector<std::int64_t>(classes_.count()));
    if (setting.data.kind == Dataset::Kind::images) {
      label_images(setting);
      return;
    }
    for (const Entry& entry : setting.data.entries) {
      if (!label_cell(entry).empty())
        truths_[entry.sample] = setting.class_named(label_cell(entry), entry.place);
    }
  }

  bool is_labelled(std::size_t sample) const override { return truths_[sample].has_value(); }
  AnswerOptions asks() const override { return {.top = 5}; }

  Verdict add(std::size_t sample, const Answer& answer) override {
    std::vector<Prediction> best = answer.as<std::vector<Prediction>>();
    if (has_one_score_) {
      const float positive = best[0].probability;
      best = {{0, "", 1 - positive}, {1, "", positive}};
      if (positive > 0.5) std::swap(best[0], best[1]);
    }
    const int truth = *truths_[sample], guess = best[0].index;
    ++tallies_[truth].actual;
    ++tallies_.at(guess).predicted;
    tallies_[truth].right += guess == truth;
    if (!confusion_.empty()) ++confusion_[truth][guess];
    within_five_ += std::ranges::count(best, truth, &Prediction::index);
    return {classes_.name(truth), classes_.name(guess), guess == truth ? 0 : best[0].probability};
  }

  void report(Evaluation& evaluation) const override {
    double right = 0;
    for (const Tally& tally : tallies_) right += tally.right;
    evaluation.top1 = share(right, evaluation.samples);
    evaluation.top5 = share(within_five_, evaluation.samples);
    evaluation.confusion = confusion_;
    report_tallies(tallies_, classes_, evaluation);
  }

 private:
  void label_images(const Setting& setting) {
    std::vector<verification::Sample> images;
    images.reserve(setting.data.titles.size());
    for (const std::string& path : setting.data.titles)
      images.push_back({.title = path, .is_image = true});
    std::vector<std::string> warnings;
    const std::vector<std::string> names = verification::label_images(
        images, setting.data.roots, setting.data.sources.tables, classes_, warnings);
    for (std::size_t i = 0; i < images.size(); ++i) {
      if (!images[i].classes.empty()) truths_[i] = images[i].classes[0];
    }
    if (!warnings.empty() && std::ranges::none_of(truths_, &std::optional<int>::has_value))
      throw Error(warnings.back());
    if (names.empty()) return;
    classes_ = ClassNames(names, names.size());
    setting.warnings.push_back(
        fmt::format("the model has no class names, so they are taken from the data in sorted "
                    "order, from \"{}\"",
                    names.front()));
  }

  bool has_one_score_;
  ClassNames classes_;
  std::vector<std::optional<int>> truths_;
  std::vector<Tally> tallies_;
  Confusion confusion_;
  double within_five_ = 0;
};

}  // namespace

std::unique_ptr<Scorer> score_classes(const Setting& setting) {
  return std::make_unique<ClassScorer>(setting);
}

}  // namespace ferry::evaluation
