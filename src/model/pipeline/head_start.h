#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace ferry {

/// Prefetches the first items of a list on its own thread while the consumers start up. It ends
/// when it is stopped, or when the items' `byte_size()` reach a budget.
template <typename Item>
class HeadStart {
 public:
  HeadStart(std::size_t count, std::size_t budget, std::function<Item(std::size_t)> make)
      : make_(std::move(make)) {
    if (budget == 0) return;
    thread_ = std::jthread([=, this](const std::stop_token& stop) { work(stop, count, budget); });
  }

  void stop() { thread_.get_stop_source().request_stop(); }

  /// The item, or what making it throws. If it has not been begun, the caller makes it.
  Item take(std::size_t index) {
    std::unique_lock lock(mutex_);
    next_ = std::max(next_, index + 1);
    auto begun = begun_.extract(index);
    lock.unlock();
    return begun ? begun.mapped().get() : make_(index);
  }

 private:
  void work(const std::stop_token& stop, std::size_t count, std::size_t budget) {
    for (std::size_t bytes = 0; bytes < budget && !stop.stop_requested();) {
      std::packaged_task<Item(std::size_t)> task([&](std::size_t index) {
        Item item = make_(index);
        bytes += item.byte_size();
        return item;
      });
      std::unique_lock lock(mutex_);
      if (next_ >= count) return;
      const std::size_t index = next_++;
      begun_[index] = task.get_future();
      lock.unlock();
      task(index);
    }
  }

  const std::function<Item(std::size_t)> make_;
  std::mutex mutex_;
  std::size_t next_ = 0;
  std::map<std::size_t, std::future<Item>> begun_;
  std::jthread thread_;  ///< Last, so that it is joined before the rest goes.
};

}  // namespace ferry
