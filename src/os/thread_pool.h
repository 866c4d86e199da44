#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace ferry {

/// Workers that spin briefly for the next call, and then sleep. They start when they are first
/// needed, and again in the child of a fork.
class ThreadPool {
 public:
  /// The caller of parallel_for() is one of the `threads`.
  explicit ThreadPool(int threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  /// Calls `work(i)` for each i below `count`, and throws what any of them threw. While the workers
  /// serve one caller, another does its work alone.
  void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

 private:
  class Workers;
  Workers& workers();

  int threads_;
  std::atomic<Workers*> workers_ = nullptr;
};

}  // namespace ferry
