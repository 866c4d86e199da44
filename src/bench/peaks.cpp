#include "bench/peaks.h"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstring>
#include <functional>
#include <thread>

#include "bench/peak_loops.h"
#include "ferry/tensor.h"
#include "os/cpu_info.h"
#include "os/cpus.h"
#include "os/usage.h"

namespace ferry {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t fewest_bytes = 128 << 10;
constexpr std::size_t most_bytes = 256 << 20;  // Past any cache.

/// The shortest of several trials, in each of which every thread does its work once.
double best_microseconds(int threads, int trials, const std::function<void(int thread)>& work) {
  std::vector<Clock::time_point> ends;
  ends.reserve(trials + 1);
  std::barrier gate(threads, [&]() noexcept { ends.push_back(Clock::now()); });
  {
    std::vector<std::jthread> team;
    team.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      team.emplace_back([&, thread] {
        for (int trial = 0; trial <= trials; ++trial) {  // The first one warms up.
          work(thread);
          gate.arrive_and_wait();
        }
      });
    }
  }
  Clock::duration best = Clock::duration::max();
  for (std::size_t i = 1; i < ends.size(); ++i) best = std::min(best, ends[i] - ends[i - 1]);
  return std::chrono::duration<double, std::micro>(best).count();
}

double measure_arithmetic(const ArithmeticLoop& loop, int threads) {
  constexpr std::size_t steps = 500'000;  // A few milliseconds.
  const double microseconds = best_microseconds(threads, 30, [&](int) { loop.run(steps); });
  return loop.operations_per_step * steps * threads / microseconds;
}

/// The better of reading the bytes, and of copying one half of them to the other.
double measure_bandwidth(const PeakLoops& loops, std::size_t bytes, int threads) {
  const std::size_t share =
      std::max<std::size_t>(bytes / threads / PeakLoops::block, 1) * PeakLoops::block;
  const std::size_t passes = std::max<std::size_t>((64 << 20) / share, 1);
  Tensor memory(ElementType::uint8, {static_cast<std::int64_t>(share) * threads});
  std::memset(memory.data(), 1, memory.byte_size());  // Untouched pages share the zero page.
  const auto time = [&](auto pass) {
    return best_microseconds(threads, 5, [&](int thread) {
      std::uint8_t* own = memory.values<std::uint8_t>().data() + thread * share;
      for (std::size_t i = 0; i < passes; ++i) pass(own);
    });
  };
  const double reading = time([&](std::uint8_t* own) { loops.read(own, share); });
  const double copying =
      time([&](std::uint8_t* own) { std::memcpy(own + share / 2, own, share / 2); });
  return static_cast<double>(share * passes) * threads / std::min(reading, copying);
}

/// The largest measured size that is no larger, whose bandwidth is therefore no lower.
std::size_t size_class(double bytes) {
  std::size_t size = fewest_bytes;
  while (size < most_bytes && 2.0 * static_cast<double>(size) <= bytes) size *= 2;
  return size;
}

}  // namespace

Peaks measure_peaks(const std::vector<LayerTime>& layers, int threads) {
  threads = std::min(threads, usable_cpus());
  wait_until_idle();
  const PeakLoops loops = peak_loops(best_isa());
  Peaks peaks;
  for (const auto& [arithmetic, loop] : loops.arithmetic) {
    if (std::ranges::count(layers, arithmetic, &LayerTime::arithmetic) > 0) {
      peaks.operations[arithmetic] = measure_arithmetic(loop, threads);
    }
  }
  for (const LayerTime& layer : layers) {
    const std::size_t size = size_class(layer.bytes);
    if (layer.bytes > 0 && !peaks.bytes.contains(size)) {
      peaks.bytes[size] = measure_bandwidth(loops, size, threads);
    }
  }
  return peaks;
}

Limit limit_of(const LayerTime& layer, const Peaks& peaks) {
  Limit limit;
  if (layer.bytes > 0) limit = {layer.bytes / peaks.bytes.at(size_class(layer.bytes)), "bandwidth"};
  if (const auto peak = peaks.operations.find(layer.arithmetic); peak != peaks.operations.end()) {
    const double computing = layer.executed_flops / peak->second;
    if (computing > limit.microseconds) limit = {computing, layer.arithmetic};
  }
  return limit;
}

}  // namespace ferry
