#include "os/open_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace ferry {
namespace {

using Status = struct stat;

template <typename Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

std::size_t transfer(const auto& attempt) {
  ssize_t count = attempt();
  while (count < 0 && errno == EINTR) count = attempt();
  return checked(count);
}

std::optional<Status> status_of(const std::string& path) {
  Status status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

int create(const std::string& path, const std::optional<Status>& like) {
  const int file =
      checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, like ? 0600 : 0666));
  if (!like) return file;
  // Only root may give a file away, and some file systems have neither owners nor modes.
  [[maybe_unused]] const bool is_kept =
      ::fchown(file, like->st_uid, like->st_gid) == 0 || ::fchown(file, -1, like->st_gid) == 0;
  ::fchmod(file, like->st_mode & 0777);
  return file;
}

int flags_for(OpenFile::Use use) {
  constexpr std::array flags = {O_RDONLY, O_WRONLY | O_CREAT | O_APPEND, O_WRONLY,
                                O_RDONLY | O_CREAT};
  return flags.at(static_cast<std::size_t>(use)) | O_CLOEXEC;
}

int number(std::intptr_t handle) { return static_cast<int>(handle); }

}  // namespace

OpenFile::OpenFile(const std::string& path, Use use)
    : handle_(checked(::open(path.c_str(), flags_for(use), 0666))) {}

OpenFile::OpenFile(const std::string& path, const std::string& like)
    : handle_(create(path, status_of(like))) {}

OpenFile::~OpenFile() { ::close(number(handle_)); }

std::uint64_t OpenFile::size() const {
  Status status{};
  checked(::fstat(number(handle_), &status));
  return status.st_size;
}

std::size_t OpenFile::read(std::span<std::uint8_t> buffer) const {
  return transfer([&] { return ::read(number(handle_), buffer.data(), buffer.size()); });
}

void OpenFile::write(std::span<const std::uint8_t> bytes) const {
  const auto write_some = [&] { return ::write(number(handle_), bytes.data(), bytes.size()); };
  while (!bytes.empty()) bytes = bytes.subspan(transfer(write_some));
}

void OpenFile::flush_to_disk() const { checked(::fsync(number(handle_))); }

void OpenFile::lock() const {
  transfer([&] { return ::flock(number(handle_), LOCK_EX); });
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  const auto status = status_of(path);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  return FileIdentity(status->st_dev, status->st_ino);
}

bool is_device(const std::string& path) {
  const auto status = status_of(path);
  return status && !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode);
}

bool is_fault_of_disk(std::error_code error) {
  const int number = error.value();
  return number == ENOSPC || number == EDQUOT || number == EFBIG || number == EIO;
}

void replace_file(const std::string& from, const std::string& to) {
  checked(std::rename(from.c_str(), to.c_str()));
}

}  // namespace ferry
