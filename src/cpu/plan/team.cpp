#include "cpu/plan/team.h"

#include <thread>

#include "os/machine.h"

namespace ferry::cpu {

void Team::start(std::span<const Job> jobs, int shares, std::byte* scratch, Index scratch_stride,
                 std::span<Clock::duration> times) {
  jobs_ = jobs;
  times_ = times;
  scratch_ = scratch;
  scratch_stride_ = scratch_stride;
  if (std::ssize(claimed_) != shares) claimed_ = std::vector<Counter>(shares);
  for (Counter& counter : claimed_) counter.value = 0;
  finished_.value = 0;
  members_ = 0;
  over_ = false;
}

void Team::work() {
  if (over_) return;
  const int me = members_++;
  const FlushDenormals flush;
  const Index shares = std::ssize(claimed_);
  const bool timing = me == 0 && !times_.empty();

  // Every share gets the same number of tickets for a job, so its last may have no task.
  Range tickets;
  for (std::size_t index = 0; index < jobs_.size(); ++index) {
    const Job& job = jobs_[index];
    const Clock::time_point began = timing ? Clock::now() : Clock::time_point();
    tickets = {tickets.end, tickets.end + divide_up(job.tasks, shares)};
    // A thread starts on its own share, whose input it wrote in the last job, and then steals.
    Index finished = 0;
    for (Index i = 0; i < shares; ++i) {
      finished += work_on(job, (me + i) % shares, tickets, scratch_ + me * scratch_stride_);
    }
    if (finished > 0) finished_.value.fetch_add(finished, std::memory_order_release);
    wait_for(tickets.end * shares);
    if (timing) times_[index] = Clock::now() - began;
  }
  over_ = true;
}

Index Team::work_on(const Job& job, Index share, Range tickets, std::byte* scratch) {
  const Index shares = std::ssize(claimed_);
  const Range tasks{divide_up(share * job.tasks, shares),
                    divide_up((share + 1) * job.tasks, shares)};
  std::atomic<Index>& next = claimed_[share].value;
  Index finished = 0;
  for (Index ticket = next.load(std::memory_order_relaxed); ticket < tickets.end;) {
    if (!next.compare_exchange_weak(ticket, ticket + 1, std::memory_order_relaxed)) continue;
    const Index task = tasks.begin + ticket - tickets.begin;
    if (task < tasks.end) job.run(task, scratch);
    ++finished;
    ++ticket;
  }
  return finished;
}

void Team::wait_for(Index tickets) const {
  // A long wait means that a task's thread was preempted, and may need this core.
  constexpr int spins_before_yielding = 2000;
  for (int spins = 0; finished_.value.load(std::memory_order_acquire) < tickets;) {
    if (spins < spins_before_yielding) {
      spin_pause();
      ++spins;
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace ferry::cpu
