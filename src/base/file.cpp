#include "base/file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  int get() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void refuse_file(const fs::path& path, std::string_view verb, int error) {
  refuse("{}: cannot be {}: {}", path.string(), verb, std::generic_category().message(error));
}

bool write_all(const Descriptor& file, const std::vector<Bytes>& parts) {
  for (Bytes rest : parts) {
    while (!rest.empty()) {
      const ssize_t count = ::write(file.get(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) rest = rest.subspan(count);
    }
  }
  return true;
}

fs::path find_this_library() noexcept {
  Dl_info info{};
  std::error_code ignored;
  if (::dladdr(reinterpret_cast<void*>(&write_all), &info) == 0) return fs::path();
  return fs::weakly_canonical(info.dli_fname, ignored);
}

// Found while the library loads: its name may be relative to a folder that the program leaves.
const fs::path this_library = find_this_library();

}  // namespace

std::vector<std::uint8_t> read_file(const fs::path& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) refuse_file(path, "read", errno);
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
    if (count < 0 && errno != EINTR) refuse_file(path, "read", errno);
    if (count > 0) size += count;
    check_limit(size);
  }
  bytes.resize(size);
  return bytes;
}

void write_file(const fs::path& path, const std::vector<Bytes>& parts) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    // A device or a pipe, such as /dev/stdout, is written to and not replaced.
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.get() < 0 || !write_all(file, parts)) refuse_file(path, "written", errno);
    return;
  }

  static std::atomic<int> serial = 0;
  const fs::path temporary =
      path.parent_path() / fmt::format(".ferry-{}-{}.partial", ::getpid(), serial++);
  const Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0) refuse_file(path, "written", errno);
  if (!write_all(file, parts) || ::fsync(file.get()) != 0 ||
      ::rename(temporary.c_str(), path.c_str()) != 0) {
    const int error = errno;
    ::unlink(temporary.c_str());
    refuse_file(path, "written", error);
  }
}

fs::path library_folder() { return this_library.parent_path(); }

}  // namespace ferry
