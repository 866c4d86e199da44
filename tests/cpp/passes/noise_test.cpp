// The decisions that rest on timings, with made-up clocks whose true speeds are known.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "passes/common/trial.h"
#include "passes/prune/stop.h"

namespace ferry::passes {
namespace {

Timing at(double speedup) { return {.before_ms = speedup, .after_ms = 1}; }

/// It must take all of the timings, and no more.
double verdict_of(const std::vector<double>& speedups) {
  std::size_t taken = 0;
  const Timing timing = time_against(least_speedup, [&] { return at(speedups.at(taken++)); });
  EXPECT_EQ(taken, speedups.size());
  return timing.speedup();
}

TEST(Noise, OneLuckyTimingDoesNotPassASlowerModel) {
  EXPECT_EQ(verdict_of({0.9, 1.0, 0.92, 0.91}), 0.91);
  EXPECT_EQ(verdict_of({1.0, 0.9, 1.5, 0.92, 0.91}), 0.92);
}

TEST(Noise, OneUnluckyTimingDoesNotDeclineAFasterModel) {
  EXPECT_EQ(verdict_of({0.9, 1.05, 1.1, 1.07}), 1.05);
}

TEST(Noise, AClearTimingIsNotRepeated) {
  EXPECT_EQ(verdict_of({3}), 3);
  EXPECT_EQ(verdict_of({0.5}), 0.5);
}

/// The true speed-ups at which 1000 searches for 1.2 stop, from the least. A cut saves `gain` times
/// what the plan expects.
std::vector<double> stops(double gain, double noise) {
  using namespace pruning;
  const auto speedup_of = [&](const Choice& choice) { return 1 / (1 - gain * choice.saving); };
  const Choose choose = [](double share) {
    return Choice{{}, std::min(std::ceil(share * 500) / 500, 0.6)};
  };
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  const auto time = [&](const Choice& choice) {
    return at(speedup_of(choice) * std::exp(noise * normal(random)));
  };
  std::vector<double> reached(1000);
  std::ranges::generate(reached, [&] {
    const Stop deepest = {choose(1), {speedup_of(choose(1))}};
    return speedup_of(stop_by_timing(1.2, deepest, choose, time).choice);
  });
  std::ranges::sort(reached);
  return reached;
}

TEST(Noise, PruningSeldomStopsShortAndGoesLittleFurther) {
  for (const double gain : {0.5, 1.0, 1.4}) {
    for (const double noise : {0.0, 0.01, 0.03, 0.06}) {
      SCOPED_TRACE(testing::Message() << "gain " << gain << ", noise " << noise);
      const std::vector<double> reached = stops(gain, noise);
      EXPECT_GE(reached[reached.size() / 32], 1.2);
      EXPECT_LE(reached[reached.size() / 2], 1.2 * (1.06 + noise));
    }
  }
}

}  // namespace
}  // namespace ferry::passes
