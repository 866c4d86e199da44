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
  std::error_code make(const std::filesystem::path& start);

  std::filesystem::path path_;
  std::optional<Cleanup> cleanup_;
};

}  // namespace ferry
