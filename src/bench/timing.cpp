#include "bench/timing.h"

#include <algorithm>
#include <numeric>

#include "os/usage.h"

namespace ferry {
namespace {

constexpr int rounds = 10;
constexpr std::size_t fewest_runs = 3;
/// Beside a run as long as this, cold caches and sleeping threads do not show.
constexpr double long_run_ms = 250;

struct Record {
  std::vector<double> times;
  double total = 0;

  /// Whether it is short of its share of the budget once `round` rounds are over.
  bool is_due(const TimeBudget& budget, int round) const {
    if (budget.runs > 0) return times.size() * rounds < std::size_t(budget.runs) * round;
    return total < 1000 * budget.seconds * round / rounds ||
           times.size() * rounds < fewest_runs * round;
  }
};

}  // namespace

Latency latency_of(std::vector<double> milliseconds) {
  const std::size_t runs = milliseconds.size();
  if (runs == 0) return {};
  std::ranges::sort(milliseconds);
  const auto percentile = [&](std::size_t rank) {
    return milliseconds[(runs * rank + 99) / 100 - 1];
  };
  return {runs, std::accumulate(milliseconds.begin(), milliseconds.end(), 0.0) / runs,
          percentile(50), percentile(90), percentile(99)};
}

std::vector<Latency> time_in_alternation(const std::vector<std::function<void()>>& rivals,
                                         const TimeBudget& budget) {
  std::vector<Record> records(rivals.size());
  for (int round = 1; round <= rounds; ++round) {
    for (std::size_t i = 0; i < rivals.size(); ++i) {
      Record& record = records[i];
      if (!record.is_due(budget, round)) continue;
      // ORT's threads spin for a while after a run, and would take cores from the next rival.
      if (rivals.size() > 1) wait_until_idle();
      if (record.times.empty() || record.times.back() < long_run_ms) rivals[i]();
      while (record.is_due(budget, round)) {
        record.total += record.times.emplace_back(milliseconds_of(rivals[i]));
      }
    }
  }
  std::vector<Latency> latencies;
  latencies.reserve(records.size());
  for (Record& record : records) latencies.push_back(latency_of(std::move(record.times)));
  return latencies;
}

}  // namespace ferry
