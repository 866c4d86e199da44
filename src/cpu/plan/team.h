// Runs a region's jobs on the threads that the host lends.
#pragma once

#include <atomic>
#include <chrono>
#include <span>
#include <vector>

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Threads enter once per region and synchronize after each job, which costs far less than one
/// parallel-for per job. They wait for tasks to finish, never for each other, so any number may
/// join, at any time.
class Team {
 public:
  using Clock = std::chrono::steady_clock;

  /// Prepares one run. Each job's tasks are split into `shares` contiguous ranges. `scratch` has
  /// `scratch_stride` bytes for each call of work(). `times`, unless empty, gets each job's
  /// duration.
  void start(std::span<const Job> jobs, int shares, std::byte* scratch, Index scratch_stride,
             std::span<Clock::duration> times);

  /// Returns when every job is done.
  void work();

  /// How many threads joined before the run ended.
  int members() const { return members_; }

 private:
  /// Counts claimed tasks over all jobs, so that it never needs resetting in mid-run.
  struct alignas(2 * cache_line_bytes) Counter {
    std::atomic<Index> value = 0;
  };

  Index work_on(const Job& job, Index share, Range tickets, std::byte* scratch);
  void wait_for(Index tickets) const;

  std::span<const Job> jobs_;
  std::span<Clock::duration> times_;
  std::byte* scratch_ = nullptr;
  Index scratch_stride_ = 0;
  std::vector<Counter> claimed_;
  std::atomic<int> members_ = 0;
  std::atomic<bool> over_ = false;
  Counter finished_;
};

}  // namespace ferry::cpu
