#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace ferry {

/// Threads that somebody lends.
class Threads {
 public:
  virtual ~Threads() = default;

  virtual int count() const = 0;
  /// Calls `work(i)` for each i below `tasks`, and throws what any of them threw.
  virtual void parallel_for(std::size_t tasks, const std::function<void(std::size_t)>& work) = 0;
};

/// Workers that spin briefly for the next call, and then sleep. They start when they are first
/// needed, and again in the child of a fork, and never outnumber the CPUs.
class ThreadPool final : public Threads {
 public:
  /// The caller of parallel_for() is one of the `threads`.
  explicit ThreadPool(int threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override;

  int count() const override { return threads_; }
  /// While the workers serve one caller, another does its work alone.
  void parallel_for(std::size_t tasks, const std::function<void(std::size_t)>& work) override;

 private:
  class Workers;
  Workers& workers();

  int threads_;
  std::atomic<Workers*> workers_ = nullptr;
};

}  // namespace ferry
