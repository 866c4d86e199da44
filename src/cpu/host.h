#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ferry::cpu {

/// What one run needs from its caller. Tensors have the graph's types, and ONNX's layout.
class Host {
 public:
  struct Input {
    const void* data = nullptr;
    std::span<const std::int64_t> shape;
  };

  virtual ~Host() = default;

  virtual Input input(std::size_t index) = 0;
  virtual void* output(std::size_t index, std::span<const std::int64_t> shape) = 0;

  /// A run takes no more than this, nor than the engine was told of.
  virtual int most_threads() const { return INT_MAX; }

  /// Calls `work(argument, i)` for each i below `count`, on as many threads as it has to spare.
  virtual void parallel_for(std::size_t count, void (*work)(void*, std::size_t),
                            void* argument) = 0;
};

}  // namespace ferry::cpu
