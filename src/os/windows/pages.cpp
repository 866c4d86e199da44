#include <string>

#include "base/error_marks.h"
#include "ferry/error.h"
#include "os/machine.h"
#include "os/windows/win32.h"

namespace ferry {

// Large pages need a privilege that users lack.
Pages::Pages(std::uint64_t size) : size_(size) {
  if (size == 0) return;
  void* start = ::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (start == nullptr) {
    throw Error(std::string(no_memory_mark) + " for " + std::to_string(size >> 20) + " MiB",
                Error::Kind::no_resources);
  }
  mapping_.reset(start, [](void* address) { ::VirtualFree(address, 0, MEM_RELEASE); });
  data_ = static_cast<std::byte*>(start);
}

}  // namespace ferry
