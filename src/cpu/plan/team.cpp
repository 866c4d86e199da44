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
  if (std::ssize(next_task_) != shares) next_task_ = std::vector<Alone<Index>>(shares);
  for (Alone<Index>& next : next_task_) next.value = 0;
  tasks_done_.value = 0;
  jobs_done_.value = 0;
  members_ = 0;
}

void Team::work() {
  if (jobs_done_.value == std::ssize(jobs_)) return;
  const FlushDenormals flush;
  const Index shares = std::ssize(next_task_);
  for (Turn turn{.member = members_++}; turn.job < std::ssize(jobs_);
       turn.first_task += jobs_[turn.job++].tasks) {
    const bool is_timed = turn.member == 0 && !times_.empty();
    const Clock::time_point began = is_timed ? Clock::now() : Clock::time_point();
    const Index team_size = std::min(shares, jobs_[turn.job].tasks);
    // A thread starts on its own share, whose input it wrote in the last job.
    if (turn.member < team_size && !is_done(turn))
      help(turn, members_.load(std::memory_order_relaxed) < team_size ? shares : 1 + neighbours);
    wait_for(turn);
    if (is_timed) times_[turn.job] = Clock::now() - began;
  }
}

void Team::help(const Turn& turn, Index count) {
  const Job& job = jobs_[turn.job];
  const Index shares = std::min<Index>(std::ssize(next_task_), job.tasks);
  Index done = 0;
  for (Index i = 0; i < std::min(count, shares); ++i) {
    const Index share = (turn.member + i) % shares;
    const Range tasks = tasks_of_share(share, shares, job.tasks);
    std::atomic<Index>& next = next_task_[share].value;
    for (Index seen = next.load(std::memory_order_relaxed); seen < turn.first_task + tasks.end;) {
      const Index task = std::max(seen, turn.first_task + tasks.begin);
      if (!next.compare_exchange_weak(seen, task + 1, std::memory_order_relaxed)) continue;
      job.run(task - turn.first_task,
              scratch_ + (job.shares_scratch ? 0 : turn.member * scratch_stride_));
      seen = task + 1;
      ++done;
    }
  }
  if (done == 0 || tasks_done_.value.fetch_add(done, std::memory_order_acq_rel) + done <
                       turn.first_task + job.tasks) {
    return;
  }
  jobs_done_.value = turn.job + 1;
  jobs_done_.value.notify_all();
}

void Team::wait_for(const Turn& turn) {
  const auto spin = [&](int times) {
    for (int i = 0; i < times && !is_done(turn); ++i) spin_pause();
    return is_done(turn);
  };
  if (spin(200)) return;
  help(turn, std::ssize(next_task_));
  if (spin(2000)) return;
  // A long wait may mean that a task's thread was preempted, and needs this core.
  const Clock::time_point bedtime = Clock::now() + std::chrono::microseconds(500);
  while (!is_done(turn) && Clock::now() < bedtime) std::this_thread::yield();
  jobs_done_.value.wait(turn.job, std::memory_order_acquire);
}

}  // namespace ferry::cpu
