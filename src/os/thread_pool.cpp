#include "os/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "os/machine.h"
#include "os/platform.h"

namespace ferry {
namespace {

struct Loop {
  std::size_t count;
  const std::function<void(std::size_t)>& work;
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr error;

  void drain() noexcept {
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      if (!has_failed.exchange(true)) error = std::current_exception();
    }
  }
};

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(int count) : count_(count) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  ~Workers() {
    is_stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  /// After a fork, the threads are not there, and their locks may be held for ever.
  bool is_in_this_process() const { return process_ == process_id(); }

  void run(Loop& loop) {
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return loop.drain();
    while (std::ssize(threads_) < count_)
      threads_.emplace_back(
          [this, number = static_cast<int>(threads_.size()) + 1] { serve(number); });
    loop_ = &loop;
    announce();
    loop.drain();
    loop_ = nullptr;
    for (int spins = 0; inside_ > 0;) {
      constexpr int spins_before_yielding = 2000;
      spins < spins_before_yielding ? (spin_pause(), void(++spins)) : std::this_thread::yield();
    }
  }

 private:
  void announce() {
    ++epoch_;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(sleep_);
    wake_.notify_all();
  }

  void serve(int number) {
    settle_worker(number);
    for (unsigned seen = 0; !is_stopping_;) {
      wait_past(seen);
      seen = epoch_;
      ++inside_;
      if (Loop* loop = loop_) loop->drain();
      --inside_;
    }
  }

  void wait_past(unsigned seen) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point end = Clock::now() + std::chrono::milliseconds(1);
    while (epoch_ == seen && Clock::now() < end) spin_pause();
    if (epoch_ != seen) return;
    std::unique_lock lock(sleep_);
    ++sleepers_;
    wake_.wait(lock, [&] { return epoch_ != seen; });
    --sleepers_;
  }

  const int count_;
  const int process_ = process_id();
  std::mutex turn_;
  std::vector<std::thread> threads_;
  std::atomic<Loop*> loop_ = nullptr;
  std::atomic<unsigned> epoch_ = 0;
  std::atomic<int> inside_ = 0;  // Workers that may be looking at `loop_`.
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::mutex sleep_;
  std::condition_variable wake_;
};

ThreadPool::~ThreadPool() {
  const Workers* own = workers_;
  if (own != nullptr && own->is_in_this_process()) delete own;
}

ThreadPool::Workers& ThreadPool::workers() {
  Workers* known = workers_;
  if (known != nullptr && known->is_in_this_process()) return *known;
  auto fresh = std::make_unique<Workers>(std::min(threads_, allowed_cpus()) - 1);
  return workers_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

void ThreadPool::parallel_for(std::size_t tasks, const std::function<void(std::size_t)>& work) {
  Loop loop{tasks, work};
  threads_ > 1 && tasks > 1 ? workers().run(loop) : loop.drain();
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace ferry
