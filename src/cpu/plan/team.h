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

  /// The shares that a thread steals from as soon as its own is done. It looks at all the others
  /// only if it then has to wait, so that a barrier does not cost the square of the threads.
  static constexpr Index neighbours = 3;

  static Range tasks_of_share(Index share, Index shares, Index tasks) {
    return {divide_up(share * tasks, shares), divide_up((share + 1) * tasks, shares)};
  }

  /// Prepares one run. Each job's tasks are split into `shares` contiguous ranges, or into as many
  /// as it has tasks, and the other threads sit it out. `scratch` has
  /// `scratch_stride` bytes for each call of work(). `times`, unless empty, gets each job's
  /// duration.
  void start(std::span<const Job> jobs, int shares, std::byte* scratch, Index scratch_stride,
             std::span<Clock::duration> times);

  /// Returns when every job is done.
  void work();

  /// How many threads joined before the run ended.
  int members() const { return members_; }

 private:
  template <typename T>
  struct alignas(2 * cache_line_bytes) Alone {
    std::atomic<T> value = 0;
  };

  /// A job as one thread sees it. Tasks are numbered over all jobs, so no counter is ever reset.
  struct Turn {
    int job = 0;
    int member = 0;
    Index first_task = 0;
  };

  /// Drains `count` shares, from the thread's own.
  void help(const Turn& turn, Index count);
  void wait_for(const Turn& turn);
  bool is_done(const Turn& turn) const {
    return jobs_done_.value.load(std::memory_order_acquire) > turn.job;
  }

  std::span<const Job> jobs_;
  std::span<Clock::duration> times_;
  std::byte* scratch_ = nullptr;
  Index scratch_stride_ = 0;
  std::vector<Alone<Index>> next_task_;  ///< Of each share.
  std::atomic<int> members_ = 0;
  Alone<Index> tasks_done_;
  Alone<int> jobs_done_;  ///< Waiting threads watch this, which is written once a job.
};

}  // namespace ferry::cpu
