#include "accuracy/top1.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/elements.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

constexpr std::size_t most_places = 8;

double squared(double x) { return x * x; }

std::vector<int> ranking_of(const Logits& logits) {
  std::vector<int> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + std::min(most_places, order.size()), {},
                            [&](int index) { return std::pair(-logits[index], index); });
  return order;
}

/// The logits of the ranking's first places. The last stands for all the rest, by their best.
std::vector<double> by_place(const Logits& logits, const std::vector<int>& ranking) {
  std::vector<double> places(std::min(most_places, logits.size()));
  for (std::size_t i = 0; i < ranking.size(); ++i) {
    const double logit = logits[ranking[i]];
    if (i < places.size()) places[i] = logit;
    if (i >= places.size()) places.back() = std::max(places.back(), logit);
  }
  const double mean = std::accumulate(places.begin(), places.end(), 0.0) / places.size();
  for (double& place : places) place -= mean;
  return places;
}

struct Temperatures {
  double likeliest = 1;
  double lowest =
      1;  ///< That is still plausible: the lower it is, the more a changed answer costs.
};

/// Temperature scaling: maximizes the labels' likelihood, with a prior that pulls towards 1. With
/// no labels the lowest is 0.5, since networks trained on smoothed labels come near that.
Temperatures fit_temperature(std::span<const LabelledLogits> logit_rows) {
  std::vector<std::pair<double, double>> costs;
  for (int step = -18; step <= 9; ++step) {
    const double temperature = std::exp2(step / 3.0);
    double cost = 2 * squared(std::log(temperature));
    for (const LabelledLogits& logit_row : logit_rows) {
      // The floor keeps a wrong label from outweighing the others.
      if (logit_row.label) {
        cost -= std::log(probability_of(logit_row.logits, *logit_row.label, temperature) + 1e-4);
      }
    }
    costs.emplace_back(cost, temperature);
  }
  const auto least = std::ranges::min(costs);
  const auto is_plausible = [&](const auto& each) { return each.first <= least.first + 1.35; };
  return {least.second, std::ranges::find_if(costs, is_plausible)->second};
}

struct LogitError {
  double gap = 0;  ///< The top-2 margin of the sample that it came from.
  std::vector<double> errors;
};

/// Each sample's logit errors, sorted by top-2 margin. A scale common to all logits changes no
/// answer, so it is no error.
std::vector<LogitError> disturbances_of(std::span<const LabelledLogits> before,
                                        std::span<const Logits> after) {
  std::vector<std::pair<std::vector<double>, std::vector<double>>> pairs;
  double power = 0;
  double overlap = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::vector<int> ranking = ranking_of(before[i].logits);
    const auto& [was, is] =
        pairs.emplace_back(by_place(before[i].logits, ranking), by_place(after[i], ranking));
    power += std::inner_product(was.begin(), was.end(), was.begin(), 0.0);
    overlap += std::inner_product(was.begin(), was.end(), is.begin(), 0.0);
  }
  const double scale = power > 0 ? std::clamp(overlap / power, 0.5, 2.0) : 1;
  std::vector<LogitError> disturbances;
  for (auto& [was, is] : pairs) {
    for (std::size_t place = 0; place < is.size(); ++place) {
      is[place] = is[place] / scale - was[place];
    }
    disturbances.push_back({was[0] - was[1], std::move(is)});
  }
  std::ranges::stable_sort(disturbances, {}, &LogitError::gap);
  return disturbances;
}

std::span<const LogitError> nearest(std::span<const LogitError> all, double gap) {
  const auto count = std::min(std::ssize(all), std::clamp<std::ptrdiff_t>(all.size() / 4, 16, 64));
  const auto middle = std::ranges::lower_bound(all, gap, {}, &LogitError::gap) - all.begin();
  return all.subspan(std::clamp<std::ptrdiff_t>(middle - count / 2, 0, std::ssize(all) - count),
                     count);
}

/// The RMS error of the top-2 margin.
double error_in_margins(std::span<const LogitError> all) {
  double sum = 0;
  for (const LogitError& each : all) sum += squared(each.errors[0] - each.errors[1]);
  return std::sqrt(sum / static_cast<double>(all.size()));
}

struct Estimate {
  double value = 0;
  double variance = 0;
};

/// Inverse-variance weighting, but a counted drop that is clearly worse wins.
Estimate combined(Estimate predicted, const Estimate& counted) {
  predicted.variance += squared(0.0025);
  const double weight = predicted.variance / (predicted.variance + counted.variance);
  const double value = std::lerp(predicted.value, counted.value, weight);
  return {std::max(value, counted.value - 2 * std::sqrt(counted.variance)),
          weight * counted.variance};
}

}  // namespace

std::size_t count_classes(const Tensor& output) {
  const Shape& shape = output.shape();
  if (!ir::is_float(output.type()) || shape.empty() || output.size() == 0) return 0;
  if (shape.size() == 1) return shape[0];
  return static_cast<std::size_t>(shape[0] * shape[1]) == output.size() ? shape[1] : 0;
}

Scores kind_of_scores(const Tensor& output) {
  const std::vector<double> scores = to_doubles(output);
  if (std::ranges::min(scores) < 0 || std::ranges::max(scores) > 1) return Scores::logits;
  const std::size_t classes = count_classes(output);
  const double total = std::accumulate(scores.begin(), scores.begin() + classes, 0.0);
  return classes > 1 && std::abs(total - 1) < 2e-3 ? Scores::softmax : Scores::sigmoid;
}

std::vector<Logits> logits_in(const Tensor& output, Scores kind, std::size_t rows) {
  constexpr double least = 1e-7;
  std::vector<double> scores = to_doubles(output);
  for (double& score : scores) {
    if (kind == Scores::logits) {
      score = std::clamp(score, -1e30, 1e30);  // A class may be masked with minus infinity.
    } else {
      const double against = kind == Scores::sigmoid ? std::max(1 - score, least) : 1;
      score = std::log(std::clamp(score, least, 1e30) / against);
    }
  }
  const std::size_t classes = count_classes(output);
  std::vector<Logits> result;
  for (auto row = scores.begin(); row != scores.end() && result.size() < rows; row += classes) {
    result.push_back(classes == 1 ? Logits{0, *row} : Logits(row, row + classes));
  }
  return result;
}

int best_class(const Logits& logits) {
  return static_cast<int>(std::ranges::max_element(logits) - logits.begin());
}

double probability_of(const Logits& logits, int index, double temperature) {
  const double best = std::ranges::max(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp((logit - best) / temperature);
  return std::exp((logits[index] - best) / temperature) / total;
}

DropPredictor::DropPredictor(std::span<const LabelledLogits> logit_rows) {
  const Temperatures temperatures = fit_temperature(logit_rows);
  for (const LabelledLogits& logit_row : logit_rows) {
    const Logits& all = logit_row.logits;
    const std::vector<double> places = by_place(all, ranking_of(all));
    const auto losses_at = [&](double temperature) {
      const double best = probability_of(all, best_class(all), temperature);
      std::vector<double> losses = places;
      for (double& each : losses) each = best * (1 - std::exp((each - places[0]) / temperature));
      return losses;
    };
    fields_.push_back({places, losses_at(temperatures.likeliest), losses_at(temperatures.lowest)});
  }
}

Accuracy::Top1 DropPredictor::predict(std::span<const LabelledLogits> before,
                                      std::span<const Logits> after) const {
  const std::vector<LogitError> disturbances = disturbances_of(before, after);
  const auto logit_rows = static_cast<double>(fields_.size());
  const auto samples = static_cast<double>(before.size());
  double changed = 0;
  double mean_square = 0;
  double sharp_drop = 0;
  Estimate drop;
  for (const Field& field : fields_) {
    const auto tried = nearest(disturbances, field.logits[0] - field.logits[1]);
    double loss = 0;
    for (const LogitError& disturbance : tried) {
      Logits disturbed = field.logits;
      std::ranges::transform(disturbed, disturbance.errors, disturbed.begin(), std::plus());
      const int winner = best_class(disturbed);
      loss += field.losses[winner] / tried.size();
      sharp_drop += field.sharp_losses[winner] / (logit_rows * tried.size());
      if (winner != 0) changed += 1 / (logit_rows * tried.size());
    }
    drop.value += loss / logit_rows;
    mean_square += squared(loss) / logit_rows;
  }
  // The sampling variance of the margins and of the errors, the method's own error, and that of the
  // temperature.
  drop.variance = std::max(0.0, mean_square - squared(drop.value)) / logit_rows +
                  squared(drop.value) * (2 / samples + squared(0.35)) +
                  squared((sharp_drop - drop.value) / 1.645);

  Accuracy::Top1 top1;
  double differing = 0, lost = 0, gained = 0, right = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const int was = best_class(before[i].logits);
    const int is = best_class(after[i]);
    const std::optional<int>& label = before[i].label;
    differing += was != is;
    top1.labelled += label.has_value();
    right += was == label;
    lost += was == label && is != label;
    gained += was != label && is == label;
  }
  changed = std::max(changed,
                     (differing - 2 * std::sqrt(differing * (1 - differing / samples))) / samples);
  if (const auto labelled = static_cast<double>(top1.labelled); labelled > 0) {
    top1.before = right / labelled;
    top1.after = (right - lost + gained) / labelled;
    const double swings = std::max({lost + gained, changed * labelled, 1.0});
    drop = combined(drop, {(lost - gained) / labelled, swings / squared(labelled)});
  }
  const double margin = 1.645 * std::sqrt(drop.variance);
  // No near tie among the samples does not prove that there is none. A larger error would break
  // more of them, and one far below int8's only those that cost nothing.
  constexpr double usual_int8_error = 0.15;
  const double size = error_in_margins(nearest(disturbances, 0)) / usual_int8_error;
  const double unseen = 0.25 / logit_rows * std::min({size, std::sqrt(size), 4.0});
  const auto points = [](double share) { return 100 * std::clamp(share, 0.0, 1.0); };
  top1.agreement = 1 - differing / samples;
  top1.expected_agreement = 1 - std::min(changed, 1.0);
  top1.expected_drop = points(drop.value);
  top1.drop_low = points(drop.value - margin);
  top1.drop_high = points(std::max(drop.value, 0.0) + std::hypot(margin, unseen));
  return top1;
}

std::optional<std::size_t> samples_to_tell(const Accuracy::Top1& top1, std::size_t samples,
                                           double max_drop) {
  constexpr double most_worth_asking = 10'000;
  if (top1.expected_drop >= max_drop || top1.drop_high <= max_drop) return std::nullopt;
  const double needed =
      static_cast<double>(samples) *
      squared((top1.drop_high - top1.expected_drop) / (max_drop - top1.expected_drop));
  if (needed > most_worth_asking) return std::nullopt;
  return 10 * static_cast<std::size_t>(std::ceil(needed / 10));
}

}  // namespace ferry::verification
