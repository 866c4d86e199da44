#include "passes/prune/stop.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/log.h"

namespace ferry::passes::pruning {
namespace {

constexpr std::size_t timings_to_pass = 5;

/// Up to the first that falls short.
std::vector<Timing> timings_of(const Choice& choice, double speedup,
                               const std::function<Timing(const Choice&)>& time) {
  std::vector<Timing> timings = {time(choice)};
  while (timings.size() < timings_to_pass && timings.back().speedup() >= speedup) {
    timings.push_back(time(choice));
  }
  log::detail(fmt::format("a cut that should save {:.1f}% is {:.3f} times as fast",
                          100 * choice.saving,
                          fmt::join(std::views::transform(timings, &Timing::speedup), ", ")));
  return timings;
}

}  // namespace

Stop stop_by_counting(double speedup, Stop deepest, const Choose& choose,
                      const std::function<double(const Choice&)>& speedup_of) {
  Stop enough = std::move(deepest);
  for (double low = 0, high = enough.choice.saving; high - low > 1e-4;) {
    const double share = (low + high) / 2;
    Choice choice = choose(share);
    const double reached = speedup_of(choice);
    (reached >= speedup ? high : low) = share;
    if (reached >= speedup) enough = {std::move(choice), {reached}};
  }
  return enough;
}

Stop stop_by_timing(double speedup, Stop deepest, const Choose& choose,
                    const std::function<Timing(const Choice&)>& time) {
  constexpr int patience = 5;
  constexpr double least_step = 0.015;  // A cut that saves no more than this would time the same.
  const double all = deepest.choice.saving, most = speedup * timing_noise * timing_noise;
  Stop enough = std::move(deepest);
  double aim = speedup * timing_noise;
  double gain = 1;  // What is saved, over what the plan expects.
  double too_little = 0;
  for (int trial = 0; enough.reading.speedup > most; ++trial) {
    if (trial >= patience && enough.choice.saving < all) break;
    if (trial >= patience) aim *= timing_noise;
    double share = std::max((1 - 1 / aim) / gain, too_little + least_step);
    if (share >= enough.choice.saving) share = (too_little + enough.choice.saving) / 2;
    Choice choice = choose(share);
    if (choice.saving >= enough.choice.saving) break;
    const std::vector<Timing> timings = timings_of(choice, speedup, time);
    const Timing median = median_of(timings);
    gain = std::clamp((1 - 1 / median.speedup()) / choice.saving, gain / 1.5, gain * 1.5);
    if (timings.back().speedup() >= speedup) {
      enough = {std::move(choice), {median.speedup(), median}};
    } else {
      too_little = choice.saving;
    }
  }
  return enough;
}

}  // namespace ferry::passes::pruning
