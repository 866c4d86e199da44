#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "ferry/tensor.h"

namespace ferry::serve {

/// The ways in which a model can be run.
struct Runner {
  using Run = std::function<Tensors(const Tensors&)>;

  /// By the threads that a run takes. The widest has all of them, and the others go side by side.
  std::map<std::size_t, Run> widths;
  std::size_t largest_batch = 0;   ///< In rows. 0 if requests must be run as they come.
  std::size_t batched_inputs = 0;  ///< A request with more overrides a default, and runs alone.

  std::size_t threads() const { return widths.rbegin()->first; }

  /// The rows that may be split up, or joined with others. 0 if these must be run as they are.
  std::size_t batched_rows(const Tensors& inputs) const;
};

/// Dynamic batching: requests run in arrival order, and those that had to queue are batched.
/// Nothing waits for a batch to fill.
///
/// It has no thread: the caller at the head of the queue runs the batch, so a lone request needs no
/// hand-off, and runs wide. The more requests there are, the narrower their lanes, which have
/// higher latency but less intra-op threading overhead.
class Batcher {
 public:
  struct Counts {
    std::size_t waiting = 0;
    std::uint64_t runs = 0;
    std::uint64_t rows = 0;
    double wait_seconds = 0;
    double run_seconds = 0;

    Counts operator+(const Counts& other) const;
  };

  /// Polled while a request waits. Throwing cancels the request.
  using CancelCheck = std::function<void()>;

  /// Gives what the model gives for these inputs alone, or throws what it throws.
  Tensors run(const Runner& runner, const Tensors& inputs, const CancelCheck& look = [] {});

  Counts counts() const;

 private:
  struct Job;

  Tensors queue_and_run(const Runner& runner, const Tensors& inputs, std::size_t rows,
                        const CancelCheck& look);
  void look_while_queued(Job& job, const CancelCheck& look);
  std::size_t width_to_start() const;  ///< 0 if the first in the queue must wait.
  std::vector<Job*> take_batch(std::size_t width);
  void lead(std::size_t width, std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::deque<Job*> queue_;
  std::size_t running_ = 0;
  std::size_t busy_threads_ = 0;
  Counts counts_;
};

}  // namespace ferry::serve
