#pragma once

#include <filesystem>

namespace ferry {

/// A new private folder, removed with its contents when this object goes.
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
  std::filesystem::path path_;
};

}  // namespace ferry
