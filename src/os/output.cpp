#include "os/output.h"

#include <atomic>
#include <cerrno>
#include <list>
#include <optional>

#include "base/error.h"
#include "os/interrupt.h"
#include "os/open_file.h"
#include "os/paths.h"
#include "os/platform.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

void write_all(const OpenFile& file, const OutputFile& output) {
  for (const Bytes part : output.parts) file.write(part);
}

void writing(const OutputFile& output, const auto& action) {
  try {
    action();
  } catch (const std::system_error& error) {
    fail_to_write(output.path, error.code());
  }
}

/// A device, a pipe, or an open file that has lost its name, as /dev/stdout may be.
bool cannot_be_replaced(const fs::path& path) {
  const auto identity = identity_of(path.string());
  return identity ? identity != identity_of(link_target(path).string()) : is_device(path.string());
}

/// A whole file beside its destination. It is removed unless it is put in place.
class PendingFile {
 public:
  explicit PendingFile(const OutputFile& output)
      : output_(output),
        target_(link_target(output.path)),
        temporary_(target_.parent_path() /
                   fmt::format(".ferry-{}-{}.partial", process_id(), serial++)),
        cleanup_([this] { remove(); }) {}
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() { remove(); }

  void write() const {
    const fs::path& like = identity_of(target_.string()) ? target_ : output_.as_private_as;
    std::optional<OpenFile> file;
    writing(output_, [&] {
      without_interruption([&] {
        remove();  // One that a killed process of the same id left.
        file.emplace(temporary_.string(), like.string());
      });
      write_all(*file, output_);
      file->flush_to_disk();
    });
  }

  void put_in_place() const {
    writing(output_, [&] { replace_file(temporary_.string(), target_.string()); });
  }

 private:
  void remove() const {
    std::error_code ignored;
    fs::remove(long_form(temporary_), ignored);
  }

  static inline std::atomic<int> serial = 0;

  const OutputFile& output_;
  const fs::path target_;
  const fs::path temporary_;
  const Cleanup cleanup_;
};

}  // namespace

void OutputWriter::protect(const fs::path& file, const std::string& role) {
  if (const auto identity = identity_of(file.string())) protected_.emplace(*identity, role);
}

void OutputWriter::check_unprotected(const fs::path& path) const {
  const auto identity = identity_of(path.string());
  const auto found = identity ? protected_.find(*identity) : protected_.end();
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
      writing(file, [&] { write_all({file.path.string(), OpenFile::Use::write_to_device}, file); });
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

fs::path link_target(const fs::path& path) {
  fs::path target = end_of_links(path);
  if (target.empty() && !path.empty()) fail_to_write(path, {ELOOP, std::generic_category()});
  return target;
}

void fail_to_write(const fs::path& path, std::error_code error) {
  if (!is_fault_of_disk(error)) {
    refuse("{}: cannot be written: {}", path.string(), error.message());
  }
  std::error_code ignored;
  const fs::path temporary_folders = absolute_path(fs::temp_directory_path(ignored) / "ferry-");
  if (path.native().starts_with(temporary_folders.native())) {
    run_out("a temporary file cannot be written in {}: {}; make room there, or set {}",
            temporary_folders.parent_path().string(), error.message(), temporary_folder_variable());
  }
  run_out("{}: cannot be written: {}", path.string(), error.message());
}

}  // namespace ferry
