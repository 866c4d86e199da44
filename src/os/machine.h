// What the CPU engine asks of the operating system and the processor.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ferry {

/// Zeroed memory straight from the system, which takes no room until it is touched. Large blocks
/// are on huge pages where the system has them.
class Pages {
 public:
  Pages() = default;
  explicit Pages(std::uint64_t size);

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::shared_ptr<void> mapping_;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Tells the core that this thread is waiting for another.
inline void spin_pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// Sets flush-to-zero on this thread while it lives. Trained weights do hold denormals, and x86
/// takes a hundred times as long over each.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  [[maybe_unused]] std::uint32_t saved_ = 0;
};

}  // namespace ferry
