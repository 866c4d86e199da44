#include "tasks/scores.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace ferry {

using enum Recipe::Scores;

Recipe::Scores known_scores(Recipe::Scores stated, const OutputRange& range) {
  if (stated != automatic) return stated;
  if (range.is_probability()) return probabilities;
  if (range.is_logarithm) return log_probabilities;
  // Interval arithmetic is too loose on correlated probabilities, as in p + q - p * q.
  return range.least < 0 && !range.is_hidden && !range.is_of_probabilities ? logits : automatic;
}

Recipe::Scores kind_of_scores(Recipe::Scores stated, const OutputRange& range,
                              const std::string& output, double least, double most,
                              std::size_t count) {
  constexpr std::size_t fewest_to_tell = 64;  // So many logits are never all from 0 to 1.
  const Recipe::Scores known = known_scores(stated, range);
  if (stated == probabilities && (least < -probability_slack || most > 1 + probability_slack)) {
    refuse("output \"{}\" holds {:g}, but its scores are said to be probabilities; correct that",
           output, least < 0 ? least : most);
  }
  if (known != automatic) return known;
  const bool is_scaled = range.is_of_probabilities && range.most > 2 && std::isfinite(range.most);
  constexpr double rounding = 1e-3;
  const bool are_shares = least >= -rounding && most <= 1 + rounding;
  if (are_shares && count >= fewest_to_tell && !is_scaled) return probabilities;
  if (!are_shares && range.least < 0) return logits;
  refuse(
      "output \"{}\" holds {:g} to {:g}, and its graph does not show whether those are logits or "
      "probabilities; say which with --scores, or \"scores\" in the recipe",
      output, least, most);
}

void make_distribution(std::span<double> scores, Recipe::Scores stated, const OutputRange& range) {
  Recipe::Scores kind = known_scores(stated, range);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  if (kind == automatic && range.is_of_probabilities && range.least >= 0 && scores.size() > 1 &&
      total > 0) {
    for (double& score : scores) score /= total;  // A sum of several models' answers, or percent.
    return;
  }
  if (kind == automatic) {
    const bool is_whole = scores.size() == 1 ? total <= 1 : std::abs(total - 1) < 2e-3;
    kind = is_whole && std::ranges::min(scores) >= 0 ? probabilities : logits;
  }
  // A softmax of one logit is always 1.
  if (kind != logits || scores.size() == 1) {
    for (double& score : scores) score = probability_from(score, kind);
    return;
  }
  const double largest = std::ranges::max(scores);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - largest);
  for (double& score : scores) score /= sum;
}

double probability_from(double score, Recipe::Scores kind) {
  if (kind == logits) return 1 / (1 + std::exp(-score));
  return kind == log_probabilities ? std::exp(score) : score;
}

std::vector<int> best_classes(std::span<const double> scores, std::size_t top) {
  std::vector<int> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  top = std::min(top, classes.size());
  std::ranges::partial_sort(classes, classes.begin() + top, {},
                            [&](int index) { return std::pair(-scores[index], index); });
  classes.resize(top);
  return classes;
}

}  // namespace ferry
