#include "os/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <list>
#include <optional>

#include "base/error.h"
#include "os/descriptor.h"
#include "os/interrupt.h"
#include "os/swap.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

std::optional<Status> status_of(const fs::path& path) {
  Status status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

[[noreturn]] void fail_with_errno(const fs::path& path) {
  fail_to_write(path, {errno, std::generic_category()});
}

void write_all(const Descriptor& file, const OutputFile& output) {
  if (file.get() < 0) fail_with_errno(output.path);
  for (Bytes rest : output.parts) {
    while (!rest.empty()) {
      const ssize_t count = ::write(file.get(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) fail_with_errno(output.path);
      if (count > 0) rest = rest.subspan(count);
    }
  }
}

/// A device, a pipe, or an open file that has lost its name, as /dev/stdout may be.
bool cannot_be_replaced(const fs::path& path) {
  const auto status = status_of(path);
  std::error_code ignored;
  return status && (!S_ISREG(status->st_mode) || !equivalent(path, link_target(path), ignored));
}

/// A whole file beside its destination. It is removed unless it is put in place.
class PendingFile {
 public:
  explicit PendingFile(const OutputFile& output)
      : output_(output),
        target_(link_target(output.path)),
        temporary_(target_.parent_path() /
                   fmt::format(".ferry-{}-{}.partial", ::getpid(), serial++)),
        cleanup_([this] { ::unlink(temporary_.c_str()); }) {}
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() { ::unlink(temporary_.c_str()); }

  void write() const {
    std::optional<Status> earlier = status_of(target_);
    if (!earlier) earlier = status_of(output_.as_private_as);
    int number = -1;
    without_interruption([&] {
      ::unlink(temporary_.c_str());  // One that a killed process of the same id left.
      number = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      earlier ? 0600 : 0666);
    });
    const Descriptor file(number);
    write_all(file, output_);
    if (earlier) {
      // Only root may give a file away, and some file systems have neither owners nor modes.
      [[maybe_unused]] const bool is_kept =
          ::fchown(file.get(), earlier->st_uid, earlier->st_gid) == 0 ||
          ::fchown(file.get(), -1, earlier->st_gid) == 0;
      ::fchmod(file.get(), earlier->st_mode & 0777);
    }
    if (::fsync(file.get()) != 0) fail_with_errno(output_.path);
  }

  void put_in_place() const {
    if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno(output_.path);
  }

 private:
  static inline std::atomic<int> serial = 0;

  const OutputFile& output_;
  const fs::path target_;
  const fs::path temporary_;
  const Cleanup cleanup_;
};

}  // namespace

void OutputWriter::protect(const fs::path& file, const std::string& role) {
  const auto status = status_of(file);
  if (status && S_ISREG(status->st_mode)) {
    protected_.emplace(Identity(status->st_dev, status->st_ino), role);
  }
}

void OutputWriter::check_unprotected(const fs::path& path) const {
  const auto status = status_of(path);
  const auto found = status ? protected_.find({status->st_dev, status->st_ino}) : protected_.end();
  if (found == protected_.end()) return;
  refuse("{}: is {}, and the output would replace it; name another", path.string(), found->second);
}

void OutputWriter::check(const fs::path& path) const {
  std::error_code ignored;
  if (path.empty()) refuse("name the file to write");
  if (is_directory(path, ignored)) {
    refuse("{}: cannot be written: it is a folder; name a file", path.string());
  }
  check_unprotected(path);
  if (cannot_be_replaced(path)) return;
  const fs::path target = link_target(path);
  const fs::path folder = target.has_parent_path() ? target.parent_path() : ".";
  if (!is_directory(folder, ignored)) {
    refuse("{}: cannot be written: there is no folder {}", path.string(), folder.string());
  }
  if (!is_writable(folder)) {
    refuse("{}: cannot be written: no permission to write in {}", path.string(), folder.string());
  }
}

void OutputWriter::write(const std::vector<OutputFile>& files) const {
  for (const OutputFile& file : files) check(file.path);
  std::list<PendingFile> pending;
  for (const OutputFile& file : files) {
    if (cannot_be_replaced(file.path)) {
      write_all(Descriptor(::open(file.path.c_str(), O_WRONLY | O_CLOEXEC)), file);
    } else {
      pending.emplace_back(file).write();
    }
  }
  without_interruption([&] {
    for (const PendingFile& file : pending) file.put_in_place();
  });
}

void write_file(const fs::path& path, const std::vector<Bytes>& parts) {
  OutputWriter().write({{path, parts}});
}

fs::path link_target(fs::path path) {
  constexpr int most_links = 40;  // The kernel's limit.
  std::error_code error;
  for (int count = 0; is_symlink(path, error); ++count) {
    if (count == most_links) fail_to_write(path, {ELOOP, std::generic_category()});
    path = path.parent_path() / read_symlink(path, error);
  }
  return path;
}

void fail_to_write(const fs::path& path, std::error_code error) {
  const int number = error.value();
  if (number != ENOSPC && number != EDQUOT && number != EFBIG && number != EIO) {
    refuse("{}: cannot be written: {}", path.string(), error.message());
  }
  std::error_code ignored;
  const fs::path temporary_folders =
      fs::absolute(fs::temp_directory_path(ignored), ignored) / "ferry-";
  if (path.native().starts_with(temporary_folders.native())) {
    run_out("a temporary file cannot be written in {}: {}; make room there, or set TMPDIR",
            temporary_folders.parent_path().string(), error.message());
  }
  run_out("{}: cannot be written: {}", path.string(), error.message());
}

}  // namespace ferry
