#include "os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ferry {
namespace {

/// Nothing, if the file cannot be mapped.
Bytes map(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  struct stat status{};
  void* address = MAP_FAILED;
  if (::fstat(file, &status) == 0) {
    address = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  }
  ::close(file);
  if (address == MAP_FAILED) return {};
  return {static_cast<const std::uint8_t*>(address), static_cast<std::size_t>(status.st_size)};
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : mapping_(map(path)) {
  if (!is_mapped()) copy_ = read_file(path);  // Which also reports a file that cannot be opened.
}

void MappedFile::release(Bytes part) const {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  if (!is_mapped() || part.size() < page) return;
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(part.data()) % page;
  ::madvise(const_cast<std::uint8_t*>(part.data()) - lead, lead + part.size(), MADV_DONTNEED);
}

MappedFile::~MappedFile() {
  if (is_mapped()) ::munmap(const_cast<std::uint8_t*>(mapping_.data()), mapping_.size());
}

}  // namespace ferry
