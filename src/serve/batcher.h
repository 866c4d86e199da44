#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "ferry/tensor.h"

namespace ferry::serve {

/// The ways in which a model can be run.
struct Runner {
  using Run = std::function<Tensors(const Tensors&)>;

  Run wide;    ///< On all the threads, one run at a time.
  Run narrow;  ///< On one thread, `lanes` runs side by side. Unused if there is one lane.
  std::size_t lanes = 1;
  std::size_t largest_batch = 0;   ///< In rows. 0 if requests must be run as they come.
  std::size_t batched_inputs = 0;  ///< A request with more overrides a default, and runs alone.

  /// The rows that may be split up, or joined with others. 0 if these must be run as they are.
  std::size_t batched_rows(const Tensors& inputs) const;
};

/// Dynamic batching: requests run in arrival order, and those that had to queue are batched.
/// Nothing waits for a batch to fill.
///
/// It has no thread: the caller at the head of the queue runs the batch, so a lone request needs no
/// hand-off, and runs wide. Once every lane has a request they run narrow, which has higher latency
/// but no intra-op threading overhead.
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
  enum class Width { none, wide, narrow };

  Tensors queue_and_run(const Runner& runner, const Tensors& inputs, std::size_t rows,
                        const CancelCheck& look);
  void look_while_queued(Job& job, const CancelCheck& look);
  Width width_to_start() const;
  std::vector<Job*> take_batch(Width width);
  void lead(Width width, std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::deque<Job*> queue_;
  std::size_t wide_runs_ = 0;
  std::size_t narrow_runs_ = 0;
  Counts counts_;
};

}  // namespace ferry::serve
