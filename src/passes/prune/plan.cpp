#include "passes/prune/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <set>

#include "base/log.h"
#include "os/progress.h"
#include "passes/common/layer.h"
#include "passes/prune/replay.h"

namespace ferry::passes::pruning {
namespace {

/// The float outputs, and those of the last layers, which still show a small error where the
/// model ends in a choice of class or of boxes.
std::vector<const Value*> watched_values(const Module& module, const Channels& channels) {
  std::set<const Node*> layers, before_a_layer;
  for (const Channels::Origin& origin : channels.origins) layers.insert(origin.layer);
  std::vector<const Value*> values;
  std::ranges::copy_if(module.graph().outputs(), std::back_inserter(values),
                       [](const Value* value) { return value->type() == ElementType::float32; });
  const std::vector<Node*> nodes = module.graph().nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    const bool is_layer = layers.contains(node), leads_on = before_a_layer.contains(node);
    if (is_layer && !leads_on && !node->output()->is_output()) values.push_back(node->output());
    if (!is_layer && !leads_on) continue;
    for (const Value* input : node->inputs()) {
      if (input) before_a_layer.insert(input->producer());
    }
  }
  return values;
}

/// Error energy over signal energy, capped at 1. It is also 1 if the shapes differ.
double relative_error(const Tensor& expected, const Tensor& actual) {
  if (expected.shape() != actual.shape()) return 1;
  const std::span<const float> were = expected.values<float>(), are = actual.values<float>();
  double signal = 1e-30, error = 0;
  for (std::size_t i = 0; i < were.size(); ++i) {
    if (!std::isfinite(were[i])) continue;
    signal += double{were[i]} * were[i];
    error += std::pow(double{are[i]} - were[i], 2);
  }
  return error < signal ? error / signal : 1;
}

/// A quarter or more, and past any channels that are free to lose, which would show nothing.
std::size_t trial_cut(const ChannelGroup& bundle, const Ranking& ranking) {
  const std::vector<std::size_t> cuts = cuts_of(bundle);
  return *std::find_if(cuts.begin(), cuts.end() - 1, [&](std::size_t count) {
    return 4 * count >= bundle.units.size() && ranking.error[count] >= 1e-3;
  });
}

/// For each bundle, the error of the outputs for a unit of error in its readers.
std::vector<double> sensitivities(const Module& module, const Channels& channels,
                                  const Statistics& statistics,
                                  const std::vector<Ranking>& rankings,
                                  std::span<const verification::Sample> samples, int threads) {
  const std::vector<const Value*> watched = watched_values(module, channels);
  Replay replay(samples, threads);
  std::vector<std::vector<Tensor>> answers;
  replay.run(module, watched,
             [&](std::size_t, const std::vector<Tensor>& values) { answers.push_back(values); });
  std::vector<double> result;
  Progress progress("trials");
  for (const ChannelGroup& bundle : channels.bundles) {
    progress.update(result.size(), channels.bundles.size());
    const Ranking& ranking = rankings[result.size()];
    const std::size_t count = trial_cut(bundle, ranking);
    Removed removed(channels.unit_count);
    for (std::size_t i = 0; i < count; ++i) removed[ranking.order[i]] = true;
    replay.run(module, {}, nullptr, bundle.nodes.front());
    double error = 0;
    replay.run(statistics.cut_and_compensate(removed), watched,
               [&](std::size_t s, const std::vector<Tensor>& values) {
                 for (std::size_t i = 0; i < values.size(); ++i) {
                   error += relative_error(answers[s][i], values[i]);
                 }
               });
    error /= static_cast<double>(samples.size() * watched.size());
    constexpr double rounding = 1e-9;
    result.push_back((error + rounding) / (ranking.error[count] + rounding));
    log::detail(fmt::format("{}: without {} of {} channels, an error of {:.2g} there gives {:.2g}",
                            name_of(*bundle.nodes.front()), count * bundle.width,
                            bundle.units.size() * bundle.width, ranking.error[count], error));
  }
  return result;
}

}  // namespace

PruningPlan::PruningPlan(const Module& module, const Channels& channels,
                         const Statistics& statistics, const CostMeter& meter,
                         std::span<const verification::Sample> samples, int threads)
    : unit_count_(channels.unit_count), rankings_(statistics.rank_units()) {
  const std::vector<std::vector<double>> savings = meter.savings();
  const std::vector<double> weights =
      sensitivities(module, channels, statistics, rankings_, samples, threads);

  // A cut that saves little by itself has the price of the best run of cuts that starts with it.
  // Then a bundle's prices never fall, and sorting keeps its cuts in order.
  std::vector<std::pair<double, Step>> priced;
  for (std::size_t b = 0; b < rankings_.size(); ++b) {
    const std::vector<std::size_t> cuts = cuts_of(channels.bundles[b]);
    const auto saved = [&](std::size_t made) { return made == 0 ? 0 : savings[b][made - 1]; };
    const auto error = [&](std::size_t made) {
      return weights[b] * rankings_[b].error[made == 0 ? 0 : cuts[made - 1]];
    };
    double price = 0;
    for (std::size_t made = 0; made < cuts.size();) {
      const auto price_of = [&, from = made](std::size_t to) {
        return (error(to) - error(from)) / (saved(to) - saved(from));
      };
      const std::size_t end =
          std::ranges::min(std::views::iota(made + 1, cuts.size() + 1), {}, price_of);
      price = std::max(price, price_of(end));
      for (; made < end; ++made) {
        priced.push_back({price,
                          {b, made == 0 ? 0 : cuts[made - 1], cuts[made],
                           saved(made + 1) - saved(made), error(made + 1) - error(made)}});
      }
    }
  }
  std::ranges::stable_sort(priced, {}, &std::pair<double, Step>::first);
  for (const auto& [price, step] : priced) steps_.push_back(step);
}

struct PruningPlan::Selection {
  std::vector<std::size_t> counts;  // For each bundle, the units that go.
  double saving = 0;
  double error = 0;

  void take(const Step& step) {
    counts[step.bundle] = step.to;
    saving += step.saving;
    error += step.error;
  }
  void undo(const Step& step) {
    counts[step.bundle] = step.from;
    saving -= step.saving;
    error -= step.error;
  }
};

// The step that reaches the share may go far past it. So it is tried with the dearest steps before
// it undone, and then the search goes on without it.
Choice PruningPlan::choose(double share) const {
  Selection taken = {std::vector<std::size_t>(rankings_.size())};
  std::optional<Selection> best;
  for (const Step& step : steps_) {
    if (taken.counts[step.bundle] != step.from) continue;
    if (taken.saving + step.saving < share) {
      taken.take(step);
      continue;
    }
    Selection enough = taken;
    enough.take(step);
    for (const Step& other : std::views::reverse(steps_)) {
      if (enough.counts[other.bundle] == other.to && enough.saving - other.saving >= share) {
        enough.undo(other);
      }
    }
    if (!best || enough.error < best->error) best = std::move(enough);
  }
  if (best) taken = *best;
  Choice choice = {Removed(unit_count_), taken.saving};
  for (std::size_t b = 0; b < rankings_.size(); ++b) {
    for (std::size_t i = 0; i < taken.counts[b]; ++i) choice.removed[rankings_[b].order[i]] = true;
  }
  return choice;
}

Removed deepest_cut(const Channels& channels) {
  Removed removed(channels.unit_count);
  for (const ChannelGroup& bundle : channels.bundles) {
    for (const Unit unit : std::span(bundle.units).first(cuts_of(bundle).back())) {
      removed[unit] = true;
    }
  }
  return removed;
}

}  // namespace ferry::passes::pruning
