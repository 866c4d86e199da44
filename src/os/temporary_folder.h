#pragma once

#include <filesystem>
#include <optional>

#include "os/interrupt.h"

namespace ferry {

/// A new private folder, removed with its contents when this object goes or the command is
/// interrupted.
class TemporaryFolder {
 public:
  TemporaryFolder();
  /// A hidden one in `parent`, from which files can be renamed into place.
  explicit TemporaryFolder(const std::filesystem::path& parent);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  /// False, with `errno` set, if it cannot be made.
  bool make(const std::filesystem::path& pattern);

  std::filesystem::path path_;
  std::optional<Cleanup> cleanup_;
};

}  // namespace ferry
