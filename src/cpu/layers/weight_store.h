#pragma once

#include <mutex>
#include <vector>

#include "cpu/kernels/view.h"
#include "os/machine.h"

namespace ferry::cpu {

/// Holds a model's packed weights side by side, so that small layers share huge pages.
class WeightStore {
 public:
  /// Zeros, aligned to a cache line, that last as long as the store. Safe from any thread.
  template <typename T = float>
  T* allocate(Index count) {
    constexpr std::size_t smallest_block = 256 << 10;
    constexpr std::size_t largest_block = 64 << 20;
    const std::size_t size = round_up(count * sizeof(T), cache_line_bytes);
    const std::lock_guard lock(mutex_);
    if (blocks_.empty() || used_ + size > blocks_.back().size()) {
      const std::size_t grown = blocks_.empty() ? smallest_block : 4 * blocks_.back().size();
      blocks_.emplace_back(std::max(size, std::min(grown, largest_block)));
      used_ = 0;
    }
    used_ += size;
    return reinterpret_cast<T*>(blocks_.back().data() + used_ - size);
  }

 private:
  std::mutex mutex_;
  std::vector<Pages> blocks_;
  std::size_t used_ = 0;
};

}  // namespace ferry::cpu
