// The one way in which ferry writes a file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "os/file.h"

namespace ferry {

struct OutputFile {
  std::filesystem::path path;
  std::vector<Bytes> parts;
  /// If `path` is new and this file exists, it gets this file's mode and owner.
  std::filesystem::path as_private_as;
};

/// Writes a command's outputs, and never over a file that the command reads.
class OutputWriter {
 public:
  /// `role` is as in "the model". A file is known by any of its names; an empty path is no file.
  void protect(const std::filesystem::path& file, const std::string& role);

  /// Refuses a protected file.
  void check_unprotected(const std::filesystem::path& path) const;

  /// Also refuses a place where no file can be made. A command calls it before its work.
  void check(const std::filesystem::path& path) const;

  /// Writes all the files under temporary names, and then renames them in order. So a failure
  /// leaves what was there, and a kill leaves each file whole. A symbolic link stays, and the file
  /// that it leads to is replaced, with its mode and owner. A device or a pipe is written to.
  void write(const std::vector<OutputFile>& files) const;

 private:
  using Identity = std::pair<std::uint64_t, std::uint64_t>;  // The device and the inode.

  std::map<Identity, std::string> protected_;
};

/// For a file in a folder of ferry's own, where there is nothing to protect.
void write_file(const std::filesystem::path& path, const std::vector<Bytes>& parts);

/// The file that a write to `path` makes or replaces: where its symbolic links end.
std::filesystem::path link_target(const std::filesystem::path& path);

/// Throws. A full or failing disk is not reported as the user's mistake.
[[noreturn]] void fail_to_write(const std::filesystem::path& path, std::error_code error);

}  // namespace ferry
