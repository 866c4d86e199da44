#include "os/swap.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "os/interrupt.h"

namespace ferry {

namespace fs = std::filesystem;

namespace {

fs::path made(const fs::path& folder) {
  fs::create_directories(folder);
  return folder;
}

}  // namespace

bool is_writable(const fs::path& folder) { return ::access(folder.c_str(), W_OK | X_OK) == 0; }

fs::path writable_folder(const fs::path& given) {
  if (given.empty()) refuse("name the folder to write");
  std::error_code error;
  fs::path folder = fs::weakly_canonical(fs::absolute(given), error);
  if (error) refuse("{}: cannot be written: {}", given.string(), error.message());
  if (!folder.has_filename()) folder = folder.parent_path();
  fs::path nearest = folder;
  while (!exists(fs::symlink_status(nearest, error))) nearest = nearest.parent_path();
  if (!is_directory(fs::symlink_status(nearest, error))) {
    refuse("{}: is not a folder; name a folder to write",
           (nearest == folder ? given : nearest).string());
  }
  if (!is_writable(nearest)) {
    refuse("{}: no permission to write in {}", given.string(), nearest.string());
  }
  return folder;
}

// The hiding place is private. The folder in it gets the permissions that any new one does.
StagedFolder::StagedFolder(const fs::path& parent)
    : hiding_place_(made(parent)), path_(made(hiding_place_.path() / "new")) {}

void StagedFolder::take_permissions_from(const fs::path& folder) const {
  std::error_code ignored;  // Some file systems have no permissions.
  fs::permissions(path_, fs::status(folder).permissions(), ignored);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_)) {
    const auto earlier = fs::status(folder / entry.path().lexically_relative(path_), ignored);
    if (is_regular_file(earlier)) fs::permissions(entry, earlier.permissions(), ignored);
  }
}

bool StagedFolder::exchange_with(const fs::path& folder) const {
  take_permissions_from(folder);
  constexpr unsigned exchange = 2;  // musl has no renameat2(), and no name for its flag.
  return ::syscall(SYS_renameat2, AT_FDCWD, path_.c_str(), AT_FDCWD, folder.c_str(), exchange) == 0;
}

void StagedFolder::replace(const fs::path& folder) const {
  without_interruption([&] {
    if (!fs::exists(folder)) return fs::rename(path_, folder);
    if (exchange_with(folder)) return;
    const fs::path earlier = hiding_place_.path() / "earlier";
    fs::rename(folder, earlier);
    try {
      fs::rename(path_, folder);
    } catch (const fs::filesystem_error&) {
      fs::rename(earlier, folder);
      throw;
    }
  });
}

}  // namespace ferry
