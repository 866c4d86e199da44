#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

namespace ferry::serve {

/// A limited amount of something that threads share: places in a queue, or bytes.
class Quota {
 public:
  explicit Quota(std::size_t limit) : limit_(limit) {}

  std::size_t limit() const { return limit_; }

  std::size_t used() const {
    const std::lock_guard lock(mutex_);
    return used_;
  }

  /// What one holder has taken. It is given back when the holder goes.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(quota) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { give_back(); }

    bool try_take(std::size_t amount) {
      const std::lock_guard lock(quota_.mutex_);
      return take_if_free(amount);
    }

    void wait_and_take(std::size_t amount) {
      std::unique_lock lock(quota_.mutex_);
      quota_.freed_.wait(lock, [&] { return take_if_free(amount); });
    }

    void give_back() {
      if (amount_ == 0) return;
      const std::lock_guard lock(quota_.mutex_);
      quota_.used_ -= amount_;
      amount_ = 0;
      quota_.freed_.notify_all();
    }

   private:
    bool take_if_free(std::size_t amount) {
      if (amount > quota_.limit_ - quota_.used_) return false;
      quota_.used_ += amount;
      amount_ += amount;
      return true;
    }

    Quota& quota_;
    std::size_t amount_ = 0;
  };

 private:
  const std::size_t limit_;
  std::size_t used_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace ferry::serve
