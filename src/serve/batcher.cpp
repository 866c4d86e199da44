#include "serve/batcher.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>

#include "base/rows.h"
#include "serve/http.h"

namespace ferry::serve {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

/// Lives on its caller's stack.
struct Batcher::Job {
  const Runner& runner;
  const Tensors& inputs;
  std::size_t rows;  ///< 0 if it must run alone.
  Clock::time_point arrival = Clock::now();
  std::condition_variable turn;
  bool is_taken = false;  ///< Into a batch.
  bool is_done = false;
  Tensors outputs;
  std::exception_ptr error;

  void run_alone(const Runner::Run& run) noexcept {
    try {
      outputs = run(inputs);
    } catch (...) {
      error = std::current_exception();
    }
  }

  /// False if the batched run fails, or its outputs cannot be split by row.
  static bool run_together(const std::vector<Job*>& batch, const Runner::Run& run) {
    try {
      std::vector<Tensors> parts;
      parts.reserve(batch.size());
      for (const Job* job : batch) parts.push_back(job->inputs);
      const Tensors joined = join_rows(parts);
      const Tensors answers = run(joined);
      if (count_rows(answers) != count_rows(joined)) return false;
      std::size_t first = 0;
      for (Job* job : batch) {
        job->outputs = slice_rows(answers, first, job->rows);
        first += job->rows;
      }
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }
};

std::size_t Runner::batched_rows(const Tensors& inputs) const {
  return largest_batch > 0 && inputs.size() == batched_inputs ? count_rows(inputs) : 0;
}

Batcher::Counts Batcher::Counts::operator+(const Counts& other) const {
  return {waiting + other.waiting, runs + other.runs, rows + other.rows,
          wait_seconds + other.wait_seconds, run_seconds + other.run_seconds};
}

Tensors Batcher::run(const Runner& runner, const Tensors& inputs, const CancelCheck& look) {
  const std::size_t rows = runner.batched_rows(inputs);
  if (rows <= runner.largest_batch) return queue_and_run(runner, inputs, rows, look);
  // Each piece queues anew, so a large request does not hold up the others.
  std::optional<Tensors> outputs = run_in_pieces(
      inputs, runner.largest_batch,
      [&](const Tensors& piece) { return queue_and_run(runner, piece, count_rows(piece), look); });
  return outputs ? *std::move(outputs) : queue_and_run(runner, inputs, 0, look);
}

Tensors Batcher::queue_and_run(const Runner& runner, const Tensors& inputs, std::size_t rows,
                               const CancelCheck& look) {
  look();
  Job job{runner, inputs, rows};
  std::unique_lock lock(mutex_);
  queue_.push_back(&job);
  queue_.front()->turn.notify_one();  // There may now be a request for every lane.
  while (!job.is_done) {
    const bool is_first = !queue_.empty() && queue_.front() == &job;
    if (const std::size_t width = is_first ? width_to_start() : 0; width > 0) {
      lead(width, lock);
    } else {
      job.turn.wait_for(lock, client_poll_interval);
      if (!job.is_taken) look_while_queued(job, look);
    }
  }
  if (job.error) std::rethrow_exception(job.error);
  return std::move(job.outputs);
}

void Batcher::look_while_queued(Job& job, const CancelCheck& look) {
  try {
    look();
  } catch (...) {
    std::erase(queue_, &job);
    if (!queue_.empty()) queue_.front()->turn.notify_one();
    throw;
  }
}

std::size_t Batcher::width_to_start() const {
  const Runner& runner = queue_.front()->runner;
  // The narrowest lanes that leave no thread idle.
  const std::size_t requests = queue_.size() + running_;
  const std::size_t width = std::ranges::find_if(runner.widths, [&](const auto& each) {
                              return runner.threads() / each.first <= requests;
                            })->first;
  return busy_threads_ + width <= runner.threads() ? width : 0;
}

std::vector<Batcher::Job*> Batcher::take_batch(std::size_t width) {
  const Job& first = *queue_.front();
  const std::size_t free_lanes = (first.runner.threads() - busy_threads_) / width;
  const std::size_t fair_share = (queue_.size() + free_lanes - 1) / free_lanes;
  std::vector<Job*> batch;
  std::size_t rows = 0;
  for (auto next = queue_.begin(); next != queue_.end() && batch.size() < fair_share;) {
    Job& job = **next;
    const bool joins = &job.runner == &first.runner && first.rows > 0 && job.rows > 0 &&
                       rows + job.rows <= first.runner.largest_batch &&
                       can_join(first.inputs, job.inputs);
    if (!batch.empty() && !joins) {
      ++next;
      continue;
    }
    job.is_taken = true;
    rows += job.rows;
    counts_.rows += std::max<std::size_t>(count_rows(job.inputs), 1);
    counts_.wait_seconds += seconds_since(job.arrival);
    batch.push_back(*next);
    next = queue_.erase(next);
  }
  return batch;
}

void Batcher::lead(std::size_t width, std::unique_lock<std::mutex>& lock) {
  const std::vector<Job*> batch = take_batch(width);
  const Runner::Run& run = batch.front()->runner.widths.at(width);
  ++running_;
  busy_threads_ += width;
  if (!queue_.empty()) queue_.front()->turn.notify_one();
  lock.unlock();

  const Clock::time_point start = Clock::now();
  const bool ran_together = batch.size() > 1 && Job::run_together(batch, run);
  if (!ran_together) {
    for (Job* job : batch) job->run_alone(run);
  }

  lock.lock();
  --running_;
  busy_threads_ -= width;
  counts_.runs += ran_together ? 1 : batch.size();
  counts_.run_seconds += seconds_since(start);
  if (!queue_.empty()) queue_.front()->turn.notify_one();
  for (Job* job : batch) {
    job->is_done = true;
    job->turn.notify_one();
  }
}

Batcher::Counts Batcher::counts() const {
  const std::lock_guard lock(mutex_);
  Counts counts = counts_;
  counts.waiting = queue_.size();
  return counts;
}

}  // namespace ferry::serve
