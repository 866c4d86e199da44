#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace ferry {

/// Works through the items 0 to `count` on several threads, the caller's among them, and hands over
/// the results in order. The workers stay within a fixed distance of the oldest unfinished item, so
/// memory is bounded however slow that item or the consumer is.
template <typename Result>
class OrderedWork {
 public:
  struct Pacing {
    std::size_t count = 0;
    std::size_t workers = 1;
    std::size_t chunk = 1;  ///< Items that a worker takes at a time.
    /// Whether to shrink chunks just enough that each worker gets the same number.
    bool is_even = false;
  };
  using Produce = std::function<std::vector<Result>(std::size_t first, std::size_t count)>;
  using Consume = std::function<void(const Result&)>;

  /// `consume` is never called twice at once. An exception stops the work and is thrown here.
  static void run(const Pacing& pacing, const Produce& produce, const Consume& consume) {
    OrderedWork state(pacing);
    {
      std::vector<std::jthread> helpers;
      for (std::size_t i = 1; i < pacing.workers; ++i) {
        helpers.emplace_back([&] { state.work(produce, consume); });
      }
      state.work(produce, consume);
    }
    if (state.failure_) std::rethrow_exception(state.failure_);
  }

 private:
  explicit OrderedWork(const Pacing& pacing)
      : pacing_(pacing), window_(std::max<std::size_t>(256, 4 * pacing.workers * pacing.chunk)) {}

  void work(const Produce& produce, const Consume& consume) {
    std::unique_lock lock(mutex_);
    try {
      while (true) {
        progressed_.wait(lock, [&] { return failure_ || taken_ - consumed_ < window_; });
        if (failure_ || taken_ == pacing_.count) return;
        const std::size_t first = taken_;
        const std::size_t count = next_chunk_size();
        taken_ += count;
        ++chunks_;
        lock.unlock();
        std::vector<Result> results = produce(first, count);
        lock.lock();
        finished_[first] = std::move(results);
        consume_finished(consume);
      }
    } catch (...) {
      if (!lock) lock.lock();
      if (!failure_) failure_ = std::current_exception();
      progressed_.notify_all();
    }
  }

  std::size_t next_chunk_size() const {
    const std::size_t left = pacing_.count - taken_;
    if (!pacing_.is_even) return std::min(pacing_.chunk, left);
    const std::size_t round = pacing_.workers * pacing_.chunk;
    const std::size_t chunks_left = (pacing_.count + round - 1) / round * pacing_.workers - chunks_;
    return (left + chunks_left - 1) / chunks_left;
  }

  void consume_finished(const Consume& consume) {
    while (!failure_ && finished_.contains(consumed_)) {
      const auto chunk = finished_.extract(consumed_);
      for (const Result& result : chunk.mapped()) consume(result);
      consumed_ += chunk.mapped().size();
      progressed_.notify_all();
    }
  }

  const Pacing pacing_;
  const std::size_t window_;
  std::mutex mutex_;
  std::condition_variable progressed_;
  std::size_t taken_ = 0;
  std::size_t chunks_ = 0;  ///< That have been taken.
  std::size_t consumed_ = 0;
  std::map<std::size_t, std::vector<Result>> finished_;  ///< By their first item.
  std::exception_ptr failure_;
};

}  // namespace ferry
