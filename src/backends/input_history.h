// Decides when a session should release memory. It normally keeps that of its largest run, since
// the next is usually similar.
#pragma once

#include <cstddef>
#include <deque>
#include <mutex>

#include "ferry/tensor.h"

namespace ferry {

/// A proxy for a run's time and memory: its input elements, with a token id counted as a vector.
std::size_t work_of(const Tensors& inputs);

class InputHistory {
 public:
  /// Notes a run, and says whether to give memory back when it ends: after a large input that is
  /// not like a recent one, or once a few small ones have followed the last large one.
  bool should_release_after(std::size_t work);

 private:
  std::mutex mutex_;
  std::deque<std::size_t> recent_;  // The latest first.
  std::size_t held_ = 0;            // The largest since memory was last given back.
  int small_runs_ = 0;
};

}  // namespace ferry
