#include "cpu/dense/context.h"

#include <cstring>
#include <list>
#include <mutex>

namespace ferry::cpu::dense {

/// Those that no tensor is using, the latest first.
struct Context::Blocks {
  std::mutex mutex;
  std::list<Tensor> idle;
};

Context::Context(const Machine& machine, Threads& threads, std::size_t most_bytes)
    : machine_(machine),
      threads_(&threads),
      most_bytes_(most_bytes),
      blocks_(std::make_shared<Blocks>()) {}

Tensor Context::make(ElementType type, Shape shape) const {
  constexpr std::size_t smallest_reused = 64 << 10;
  constexpr std::size_t most_idle = 16;
  // An empty tensor's other sizes must not overflow its strides either.
  Shape nonzero = shape;
  std::erase(nonzero, 0);
  byte_size_of(type, nonzero);
  const std::size_t bytes = byte_size_of(type, shape);
  if (bytes > most_bytes_) refuse("its result, of shape {}, is too large", describe(shape));
  if (bytes < smallest_reused) return {type, std::move(shape)};

  std::list<Tensor> block;
  {
    const std::lock_guard lock(blocks_->mutex);
    const auto found = std::ranges::find_if(blocks_->idle, [&](const Tensor& idle) {
      return idle.byte_size() >= bytes && idle.byte_size() / 2 <= bytes;
    });
    if (found != blocks_->idle.end()) block.splice(block.end(), blocks_->idle, found);
  }
  if (block.empty()) block.emplace_back(type, shape);
  void* memory = block.front().data();
  auto give_back = [block = std::move(block),
                    home = std::weak_ptr(blocks_)](void* /*memory*/) mutable {
    const std::shared_ptr<Blocks> blocks = home.lock();
    if (!blocks) return;
    const std::lock_guard lock(blocks->mutex);
    blocks->idle.splice(blocks->idle.begin(), block);
    if (blocks->idle.size() > most_idle) blocks->idle.pop_back();
  };
  return Tensor::view(type, std::move(shape), memory,
                      std::shared_ptr<void>(memory, std::move(give_back)));
}

Tensor Context::zeros(ElementType type, Shape shape) const {
  Tensor tensor = make(type, std::move(shape));
  std::memset(tensor.data(), 0, tensor.byte_size());
  return tensor;
}

void Context::release_idle_memory() const {
  const std::lock_guard lock(blocks_->mutex);
  blocks_->idle.clear();
}

void Context::for_ranges(Index count, Index cost, const std::function<void(Range)>& work) const {
  constexpr double least_cost = 16 << 10;
  if (count == 0 || cost == 0) return;
  const double most =
      threads_->count() == 1 ? 1 : std::min<Index>(count, Index{4} * threads_->count());
  const auto tasks = static_cast<Index>(std::clamp(1.0 * count * cost / least_cost, 1.0, most));
  if (tasks == 1) return work({0, count});
  threads_->parallel_for(
      tasks, [&](Index task) { work({count * task / tasks, count * (task + 1) / tasks}); });
}

void Context::for_rows(const Shape& shape, const std::vector<Shape>& strides,
                       const std::function<void(const Row&)>& work) const {
  if (std::ranges::count(shape, 0) > 0) return;
  // The fewest loops that make the same walk, the innermost first.
  std::vector<Row> loops;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Row loop{.count = shape[axis]};
    bool joins = !loops.empty();
    for (std::size_t i = 0; i < strides.size(); ++i) {
      loop.step[i] = strides[i][axis];
      joins = joins && loop.step[i] == loops.back().step[i] * loops.back().count;
    }
    if (joins) {
      loops.back().count *= loop.count;
    } else {
      loops.push_back(loop);
    }
  }
  if (loops.empty()) loops.push_back({.count = 1});

  for_ranges(product(shape), 1, [&](Range range) {
    std::vector<Index> place(loops.size());
    Row row{.to = range.begin, .step = loops[0].step};
    const auto move = [&](std::size_t loop, Index by) {
      place[loop] += by;
      for (std::size_t i = 0; i < row.from.size(); ++i) row.from[i] += by * loops[loop].step[i];
    };
    for (Index rest = range.begin, loop = 0; rest > 0; rest /= loops[loop++].count)
      move(loop, rest % loops[loop].count);
    for (; row.to < range.end; row.to += row.count) {
      row.count = std::min(loops[0].count - place[0], range.end - row.to);
      work(row);
      move(0, row.count);
      for (std::size_t loop = 0; loop + 1 < loops.size() && place[loop] == loops[loop].count;
           ++loop) {
        move(loop, -loops[loop].count);
        move(loop + 1, 1);
      }
    }
  });
}

Index product(const Shape& shape, Index first, Index last) {
  Index result = 1;
  for (Index axis = first; axis < (last < 0 ? std::ssize(shape) : last); ++axis)
    result = times(result, shape[axis]);
  return result;
}

Index times(Index a, Index b) {
  Index result = 0;
  if (__builtin_mul_overflow(a, b, &result)) refuse("the sizes {} and {} are too large", a, b);
  return result;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = times(strides[axis], shape[axis]);
  return strides;
}

}  // namespace ferry::cpu::dense
