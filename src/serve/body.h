#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace ferry::serve {

/// A request's body as it arrives, aligned so that a model can read its tensors without a copy.
class Body {
 public:
  /// The byte at `aligned_offset` will be the first of a cache line.
  explicit Body(std::size_t aligned_offset = 0) : aligned_offset_(aligned_offset) {}

  std::string_view bytes() const { return {room_.data(), size_}; }

  /// Room for some of the `expected` bytes. It grows with the data received, not by Content-Length.
  std::span<char> room_for(std::size_t expected) {
    if (size_ == room_.size()) grow(size_ + std::min(expected, std::max(first_room, 7 * size_)));
    return room_.subspan(size_, std::min(expected, room_.size() - size_));
  }

  void count_written(std::size_t count) { size_ += count; }

 private:
  static constexpr std::size_t first_room = 4 << 20;
  static constexpr std::size_t cache_line = 64;

  void grow(std::size_t capacity) {
    // The second cache line is for kernels that read a little past a tensor's end.
    auto memory = std::make_unique_for_overwrite<char[]>(capacity + 2 * cache_line);
    const std::uintptr_t place = reinterpret_cast<std::uintptr_t>(memory.get()) + aligned_offset_;
    const std::span room(memory.get() + -place % cache_line, capacity);
    std::ranges::copy(bytes(), room.begin());
    memory_ = std::move(memory);
    room_ = room;
  }

  std::size_t aligned_offset_;
  std::unique_ptr<char[]> memory_;
  std::span<char> room_;
  std::size_t size_ = 0;
};

}  // namespace ferry::serve
