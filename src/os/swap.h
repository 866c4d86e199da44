// What it takes to replace a whole folder safely.
#pragma once

#include <filesystem>

#include "os/temporary_folder.h"

namespace ferry {

/// The whole path of a folder that is to be written, with links followed. It need not exist yet.
/// Refuses a place where it cannot be made.
std::filesystem::path writable_folder(const std::filesystem::path& given);

/// A new folder, hidden in `parent` until it is moved into place, and removed if it never is.
/// It throws what std::filesystem does.
class StagedFolder {
 public:
  explicit StagedFolder(const std::filesystem::path& parent);

  const std::filesystem::path& path() const { return path_; }

  /// Gives each file the permissions of its namesake in that folder, if it has one.
  void take_permissions_from(const std::filesystem::path& folder) const;

  /// Takes the place and the permissions of that folder in one step. False if the system cannot.
  bool exchange_with(const std::filesystem::path& folder) const;

  /// The same, in two steps if need be, and also if there is no such folder yet.
  void replace(const std::filesystem::path& folder) const;

 private:
  TemporaryFolder hiding_place_;
  std::filesystem::path path_;
};

}  // namespace ferry
