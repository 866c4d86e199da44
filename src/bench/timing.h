#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

namespace ferry {

template <typename Action>
double milliseconds_of(Action&& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

/// In milliseconds. A percentile is the nearest measured time at or above that rank.
struct Latency {
  std::size_t runs = 0;
  double mean = 0, p50 = 0, p90 = 0, p99 = 0;
};

Latency latency_of(std::vector<double> milliseconds);

/// How long each rival is timed: for `runs` runs, or if that is 0, for `seconds`.
struct TimeBudget {
  double seconds = 2;
  int runs = 0;
};

/// Interleaves the rivals in short turns, so that drift in the machine's speed affects all alike.
std::vector<Latency> time_in_alternation(const std::vector<std::function<void()>>& rivals,
                                         const TimeBudget& budget);

}  // namespace ferry
