#include "os/file.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "os/open_file.h"
#include "os/paths.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

fs::path find_this_library() noexcept { return own_library(); }

// Found while the library loads: its name may be relative to a folder that the program leaves.
const fs::path this_library = find_this_library();

}  // namespace

std::vector<std::uint8_t> read_file(const fs::path& path, std::size_t limit) try {
  const OpenFile file(path.string(), OpenFile::Use::read);
  const auto checked = [&](std::uint64_t size) {
    if (size > limit) refuse("{}: is larger than the limit of {} bytes", path.string(), limit);
    return static_cast<std::size_t>(size);
  };

  // One spare byte lets the second read see the end without growing the buffer.
  std::vector<std::uint8_t> bytes(checked(file.size()) + 1);
  std::size_t size = 0;
  while (const std::size_t count = file.read(std::span(bytes).subspan(size))) {
    size = checked(size + count);
    if (size == bytes.size()) bytes.resize(std::max<std::size_t>(2 * size, 4096));
  }
  bytes.resize(size);
  return bytes;
} catch (const std::system_error& error) {
  refuse("{}: cannot be read: {}", path.string(), error.code().message());
}

fs::path library_folder() { return this_library.parent_path(); }

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = real_path(path, error);
  return error ? path : real;
}

}  // namespace ferry
