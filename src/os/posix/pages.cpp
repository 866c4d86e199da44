#include <sys/mman.h>

#include <string>

#include "base/error_marks.h"
#include "ferry/error.h"
#include "os/machine.h"

namespace ferry {

Pages::Pages(std::uint64_t size) : size_(size) {
  if (size == 0) return;
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool huge = size >= huge_page / 2;
  // Room to start on a huge page, and to end on one.
  std::size_t mapped = huge ? size_ + 2 * huge_page : size_;
  void* start = size > PTRDIFF_MAX ? MAP_FAILED
                                   : ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    throw Error(std::string(no_memory_mark) + " for " + std::to_string(size >> 20) + " MiB",
                Error::Kind::no_resources);
  }
  mapping_.reset(start, [mapped](void* address) { ::munmap(address, mapped); });
  if (huge) {
    ::madvise(start, mapped, MADV_HUGEPAGE);
    std::align(huge_page, size_, start, mapped);
  }
  data_ = static_cast<std::byte*>(start);
}

}  // namespace ferry
