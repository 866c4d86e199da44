// COCO's mean average precision of boxes, over ten thresholds of overlap.
#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <numeric>

#include "base/error.h"
#include "evaluate/box_labels.h"
#include "tasks/obb.h"

namespace ferry::evaluation {
namespace {

constexpr std::size_t levels = 10;
constexpr std::size_t most_of_a_class = 100;  // In one image.
constexpr double least_score = 0.001;

double overlap_at(std::size_t level) { return 0.5 + level * ((0.95 - 0.5) / (levels - 1)); }

/// What became of one answer, at each level.
struct Outcome {
  float score = 0;
  std::int64_t order = 0;
  std::bitset<levels> is_right, is_ignored;
};

/// Over the union, or for a crowd over the answer's own area.
double overlap_of(const Box& found, const TrueBox& truth) {
  const double width =
      std::min<double>(found.x1, truth.x + truth.width) - std::max<double>(found.x0, truth.x);
  const double height =
      std::min<double>(found.y1, truth.y + truth.height) - std::max<double>(found.y0, truth.y);
  if (width <= 0 || height <= 0) return 0;
  const double area = (1.0 * found.x1 - found.x0) * (1.0 * found.y1 - found.y0);
  return width * height /
         (truth.is_crowd ? area : area + truth.width * truth.height - width * height);
}

/// Each answer in turn takes the free box that it overlaps most, or else a crowd.
Outcome match(const Box& found, const std::vector<TrueBox>& truths,
              std::vector<std::bitset<levels>>& is_taken) {
  Outcome outcome;
  std::vector<double> overlaps(truths.size());
  for (std::size_t i = 0; i < truths.size(); ++i) overlaps[i] = overlap_of(found, truths[i]);
  for (std::size_t level = 0; level < levels; ++level) {
    std::optional<std::size_t> best;
    bool is_in_crowd = false;
    for (std::size_t i = 0; i < truths.size(); ++i) {
      if (overlaps[i] < overlap_at(level) || is_taken[i][level]) continue;
      is_in_crowd |= truths[i].is_crowd;
      if (!truths[i].is_crowd && (!best || overlaps[i] >= overlaps[*best])) best = i;
    }
    if (best) is_taken[*best][level] = true;
    outcome.is_right[level] = best.has_value();
    outcome.is_ignored[level] = !best && is_in_crowd;
  }
  return outcome;
}

/// The mean, over 101 recalls, of the best precision at that recall or more.
double average_precision(const std::vector<Outcome>& sorted, std::size_t level,
                         std::int64_t objects) {
  std::vector<double> recalls, precisions;
  double right = 0;
  for (const Outcome& outcome : sorted) {
    if (outcome.is_ignored[level]) continue;
    right += outcome.is_right[level];
    recalls.push_back(right / objects);
    precisions.push_back(right / recalls.size());
  }
  precisions.push_back(0);
  std::partial_sum(precisions.rbegin(), precisions.rend(), precisions.rbegin(), std::ranges::max);
  double sum = 0;
  for (int step = 0; step <= 100; ++step)
    sum += precisions[std::ranges::lower_bound(recalls, step * 0.01) - recalls.begin()];
  return sum / 101;
}

std::vector<Detection> boxes_in(const Answer& answer) {
  std::vector<Detection> boxes;
  if (const auto* poses = std::any_cast<std::vector<Pose>>(&answer.found)) {
    for (const Pose& pose : *poses) boxes.push_back({pose.index, "", pose.score, pose.box});
  } else if (const auto* turned = std::any_cast<std::vector<OrientedDetection>>(&answer.found)) {
    for (const OrientedDetection& each : *turned)
      boxes.push_back({each.index, "", each.score, box_around(each.box)});
  } else {
    boxes = answer.as<std::vector<Detection>>();
  }
  return boxes;
}

class BoxScorer : public Scorer {
 public:
  BoxScorer(const Setting& setting, bool has_keypoints)
      : classes_(setting.classes),
        threshold_(setting.threshold.value_or(0.25)),
        truths_(read_box_labels(setting, has_keypoints)),
        records_(classes_.count()) {}

  bool is_labelled(std::size_t sample) const override { return truths_[sample].has_value(); }
  AnswerOptions asks() const override { return {.threshold = std::min(least_score, threshold_)}; }

  Verdict add(std::size_t sample, const Answer& answer) override {
    const ImageBoxes& image = *truths_[sample];
    if (!image.problem.empty()) throw Error(image.problem);
    std::map<int, std::vector<TrueBox>> truths;
    std::map<int, int> actual, predicted;
    int wrong = 0;
    for (TrueBox box : image.boxes) {
      if (image.is_in_fractions)
        box = {box.index, box.x * answer.width, box.y * answer.height, box.width * answer.width,
               box.height * answer.height};
      truths[box.index].push_back(box);
      if (box.is_crowd) continue;
      ++record_of(box.index).tally.actual;
      ++actual[box.index];
      ++wrong;
    }
    std::map<int, std::vector<std::bitset<levels>>> is_taken;
    std::map<int, std::size_t> seen;
    for (const Detection& found : boxes_in(answer)) {
      if (++seen[found.index] > most_of_a_class) continue;
      is_taken[found.index].resize(truths[found.index].size());
      Record& record = record_of(found.index);
      Outcome& outcome = record.outcomes.emplace_back(
          match(found.box, truths[found.index], is_taken[found.index]));
      outcome.score = found.score;
      outcome.order = image.order;
      if (found.score <= threshold_ || outcome.is_ignored[0]) continue;
      ++record.tally.predicted;
      record.tally.right += outcome.is_right[0];
      ++predicted[found.index];
      wrong += outcome.is_right[0] ? -1 : 1;
    }
    return {listed(actual), listed(predicted), static_cast<double>(wrong)};
  }

  void report(Evaluation& evaluation) const override {
    double at_half = 0, at_three_quarters = 0, present = 0;
    for (int i = 0; i < std::ssize(records_); ++i) {
      auto [tally, outcomes] = records_[i];
      Evaluation::Class& figures = evaluation.classes.emplace_back(tally.figures(classes_.name(i)));
      if (tally.actual == 0) continue;
      std::ranges::stable_sort(
          outcomes, {}, [](const Outcome& each) { return std::pair(-each.score, each.order); });
      std::array<double, levels> precisions{};
      for (std::size_t level = 0; level < levels; ++level)
        precisions[level] = average_precision(outcomes, level, tally.actual);
      figures.ap = std::accumulate(precisions.begin(), precisions.end(), 0.0) / levels;
      at_half += precisions[0];
      at_three_quarters += precisions[5];
      ++present;
    }
    evaluation.map = mean_of(evaluation, &Evaluation::Class::ap);
    evaluation.map50 = share(at_half, present);
    evaluation.map75 = share(at_three_quarters, present);
  }

 private:
  struct Record {
    Tally tally;  ///< At the threshold, and an overlap of a half.
    std::vector<Outcome> outcomes;
  };

  Record& record_of(std::size_t index) {
    records_.resize(std::max(records_.size(), index + 1));
    return records_[index];
  }

  /// "2 cat, 1 dog"
  std::string listed(const std::map<int, int>& counts) const {
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [index, count] : counts)
      parts.push_back(fmt::format("{} {}", count, classes_.name(index)));
    return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
  }

  verification::ClassNames classes_;
  double threshold_;
  std::vector<std::optional<ImageBoxes>> truths_;
  std::vector<Record> records_;
};

}  // namespace

std::unique_ptr<Scorer> score_boxes(const Setting& setting, bool has_keypoints) {
  return std::make_unique<BoxScorer>(setting, has_keypoints);
}

}  // namespace ferry::evaluation
