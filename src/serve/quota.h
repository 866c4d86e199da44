#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <utility>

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
    Share(Share&& other) noexcept
        : quota_(other.quota_), amount_(std::exchange(other.amount_, 0)) {}
    Share& operator=(const Share&) = delete;
    ~Share() { give_back(); }

    /// Takes nothing unless `spare` is still free afterwards.
    bool try_take(std::size_t amount, std::size_t spare = 0,
                  std::chrono::milliseconds patience = {}) {
      std::unique_lock lock(quota_.mutex_);
      const auto is_free = [&] { return amount + spare <= quota_.limit_ - quota_.used_; };
      if (!is_free() && (patience.count() == 0 || !quota_.freed_.wait_for(lock, patience, is_free)))
        return false;
      quota_.used_ += amount;
      amount_ += amount;
      return true;
    }

    void give_back() {
      if (amount_ == 0) return;
      const std::lock_guard lock(quota_.mutex_);
      quota_.used_ -= amount_;
      amount_ = 0;
      quota_.freed_.notify_all();
    }

   private:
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
