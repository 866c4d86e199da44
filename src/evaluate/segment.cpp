// Pixel accuracy, and each class's intersection over union.
#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "evaluate/label_masks.h"
#include "evaluate/scorer.h"

namespace ferry::evaluation {
namespace {

/// Marks a pixel that is not labelled, or in a mask of black and white the foreground.
constexpr int white = 255;
constexpr int most_classes = 4096;

class PixelScorer : public Scorer {
 public:
  explicit PixelScorer(const Setting& setting)
      : classes_(setting.classes), threshold_(setting.threshold) {
    if (classes_.count() == 1) classes_ = {{"background", classes_.name(0)}, 2};
    for (std::size_t i = 0; i < setting.data.titles.size(); ++i)
      masks_.push_back(companion_of(setting.data, i, ".png", mask_folders));
    std::ranges::move(orphans_beside(masks_), std::back_inserter(setting.absent));
  }

  bool is_labelled(std::size_t sample) const override { return !masks_[sample].empty(); }
  AnswerOptions asks() const override { return {.threshold = threshold_}; }

  Verdict add(std::size_t sample, const Answer& answer) override {
    const auto& found = answer.as<Segmentation>();
    const std::vector<std::uint16_t> truth =
        read_label_mask(masks_[sample], found.width, found.height);
    Counts own;
    for (std::size_t first = 0, end = 0; first < truth.size(); first = end) {
      while (end < truth.size() && truth[end] == truth[first] &&
             found.classes[end] == found.classes[first])
        ++end;
      if (found.classes[first] >= 0)
        own[{truth[first], found.classes[first]}] += static_cast<std::int64_t>(end - first);
    }
    for (const auto& [label, given] : std::views::keys(own)) {
      if (label == white ||
          std::cmp_less(label, classes_.count() > 0 ? classes_.count() : most_classes))
        continue;
      refuse("{}: has the class {}, which the model lacks", masks_[sample].string(), label);
    }
    for (const auto& [cell, count] : own) counts_[cell] += count;
    const double right = accuracy_of(confusion_of(own));
    return {masks_[sample].filename().string(), fmt::format("{:.1f}% of pixels right", 100 * right),
            1 - right};
  }

  void report(Evaluation& evaluation) const override {
    evaluation.confusion = confusion_of(counts_);
    const std::vector<Tally> tallies = tallies_of(evaluation.confusion);
    report_tallies(tallies, classes_, evaluation);
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      const auto [actual, predicted, right] = tallies[i];
      if (actual + predicted > 0)
        evaluation.classes[i].iou = share(right, actual + predicted - right);
    }
    evaluation.pixel_accuracy = accuracy_of(evaluation.confusion);
    evaluation.mean_iou = mean_of(evaluation, &Evaluation::Class::iou);
  }

 private:
  using Counts = std::map<std::pair<int, int>, std::int64_t>;  ///< By label and answer.

  Confusion confusion_of(const Counts& counts) const {
    auto size = std::max<std::size_t>(classes_.count(), 2);
    bool has_ones = false;
    for (const auto& [label, given] : std::views::keys(counts)) {
      size = std::max<std::size_t>(size, 1 + std::max(label == white ? 0 : label, given));
      has_ones |= label == 1;
    }
    const bool is_black_and_white = size == 2 && !has_ones;
    Confusion confusion(size, std::vector<std::int64_t>(size));
    for (const auto& [cell, count] : counts) {
      const std::size_t label = is_black_and_white && cell.first == white ? 1 : cell.first;
      if (label < size) confusion[label][cell.second] += count;
    }
    return confusion;
  }

  static double accuracy_of(const Confusion& confusion) {
    double right = 0, all = 0;
    for (const Tally& tally : tallies_of(confusion)) {
      right += tally.right;
      all += tally.actual;
    }
    return share(right, all);
  }

  verification::ClassNames classes_;
  std::optional<double> threshold_;
  std::vector<std::filesystem::path> masks_;
  Counts counts_;
};

}  // namespace

std::unique_ptr<Scorer> score_pixels(const Setting& setting) {
  return std::make_unique<PixelScorer>(setting);
}

}  // namespace ferry::evaluation
