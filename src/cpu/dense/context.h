// What the operators on dense tensors work with: memory, threads, and walks over strides.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <numeric>

#include "base/error.h"
#include "base/tensor.h"
#include "cpu/layers/layer.h"
#include "os/thread_pool.h"

namespace ferry::cpu::dense {

/// Consecutive elements of a result, and where those of up to three operands lie.
struct Row {
  Index to = 0;
  Index count = 0;
  std::array<Index, 3> from{};
  std::array<Index, 3> step{};
};

class Context {
 public:
  /// No tensor may take more than `most_bytes`.
  Context(const Machine& machine, Threads& threads, std::size_t most_bytes = SIZE_MAX);

  /// The same memory, and other threads.
  Context on(Threads& threads) const {
    Context other = *this;
    other.threads_ = &threads;
    return other;
  }

  Threads& threads() const { return *threads_; }
  const Machine& machine() const { return machine_; }
  Isa isa() const { return machine_.cpu.isa; }

  /// Its elements are unset. A large one's memory is reused, which saves its page faults.
  Tensor make(ElementType type, Shape shape) const;
  Tensor zeros(ElementType type, Shape shape) const;
  void release_idle_memory() const;

  /// Shares out `count` items, each of which costs about as much as copying `cost` elements.
  void for_ranges(Index count, Index cost, const std::function<void(Range)>& work) const;
  /// Goes through a result of this shape, for operands with these strides.
  void for_rows(const Shape& shape, const std::vector<Shape>& strides,
                const std::function<void(const Row&)>& work) const;

 private:
  struct Blocks;

  Machine machine_;
  Threads* threads_;
  std::size_t most_bytes_;
  std::shared_ptr<Blocks> blocks_;
};

/// The product of the sizes from `first` up to `last`, or to the end.
Index product(const Shape& shape, Index first = 0, Index last = -1);
Index times(Index a, Index b);  ///< Refuses an overflow.
Shape strides_of(const Shape& shape);

inline Index rank(const Tensor& tensor) { return std::ssize(tensor.shape()); }
inline Index count(const Tensor& tensor) { return static_cast<Index>(tensor.size()); }
inline Index width(const Tensor& tensor) { return bits_per_element(tensor.type()) / 8; }

template <typename T = float>
const T* data(const Tensor& tensor) {
  return static_cast<const T*>(tensor.data());
}
template <typename T = float>
T* data(Tensor& tensor) {
  return static_cast<T*>(tensor.data());
}

}  // namespace ferry::cpu::dense
