#include "os/file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "os/descriptor.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_to_read(const fs::path& path) {
  refuse("{}: cannot be read: {}", path.string(), std::generic_category().message(errno));
}

fs::path find_this_library() noexcept {
  Dl_info info{};
  std::error_code ignored;
  if (::dladdr(reinterpret_cast<void*>(&refuse_to_read), &info) == 0) return fs::path();
  return fs::weakly_canonical(info.dli_fname, ignored);
}

// Found while the library loads: its name may be relative to a folder that the program leaves.
const fs::path this_library = find_this_library();

}  // namespace

std::vector<std::uint8_t> read_file(const fs::path& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) refuse_to_read(path);
  const auto check_limit = [&](std::size_t size) {
    if (size > limit) refuse("{}: is larger than the limit of {} bytes", path.string(), limit);
  };
  check_limit(status.st_size);

  // One spare byte lets the second read see the end without growing the buffer.
  std::vector<std::uint8_t> bytes(status.st_size + 1);
  std::size_t size = 0;
  while (true) {
    if (size == bytes.size()) bytes.resize(std::max<std::size_t>(2 * size, 4096));
    const ssize_t count = ::read(file.get(), bytes.data() + size, bytes.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) refuse_to_read(path);
    if (count > 0) size += count;
    check_limit(size);
  }
  bytes.resize(size);
  return bytes;
}

fs::path library_folder() { return this_library.parent_path(); }

}  // namespace ferry
