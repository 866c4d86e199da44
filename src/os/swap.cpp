#include "os/swap.h"

#include "base/error.h"
#include "os/interrupt.h"
#include "os/paths.h"

namespace ferry {

namespace fs = std::filesystem;

namespace {

fs::path made(const fs::path& folder) {
  fs::create_directories(folder);
  return folder;
}

}  // namespace

fs::path writable_folder(const fs::path& given) {
  if (given.empty()) refuse("name the folder to write");
  std::error_code error;
  fs::path folder = resolved_path(given, error);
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
  copy_permissions(folder, path_);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_)) {
    const fs::path earlier = folder / entry.path().lexically_relative(path_);
    if (std::error_code ignored; is_regular_file(earlier, ignored))
      copy_permissions(earlier, entry);
  }
}

bool StagedFolder::exchange_with(const fs::path& folder) const {
  take_permissions_from(folder);
  return exchange_folders(path_, folder);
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
