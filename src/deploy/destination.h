// The folder that deploy writes, and what in it is the user's.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "os/output.h"

namespace ferry::deployment {

/// A hidden list in the folder names the files that deploy wrote. No other is replaced or removed.
class Destination {
 public:
  /// Refuses a place that cannot be written.
  explicit Destination(const std::filesystem::path& folder);

  /// Refuses if something of the user's is in the way of that file.
  void check_room_for(const std::filesystem::path& file) const;

  /// Refuses if a file that an earlier deploy wrote, and so this one replaces, is protected.
  void check_unprotected(const OutputWriter& writer) const;

  /// Whether deploy wrote the file, and it has been changed since.
  bool is_edited(const std::string& file) const;

  /// Puts the files of `made` in place of the earlier ones, except those in `spared`. The folder is
  /// swapped atomically; if it also holds the user's files, they are replaced one by one.
  void publish(const std::filesystem::path& made, const std::vector<std::string>& spared) const;

 private:
  using Hashes = std::map<std::string, std::string>;

  bool holds_only_our_files() const;
  bool can_be_exchanged() const;
  void move_each(const std::filesystem::path& staged, const Hashes& files,
                 const std::vector<std::string>& spared) const;

  std::string name_;            // As the user wrote it.
  std::filesystem::path path_;  // With links followed.
  Hashes earlier_;
};

}  // namespace ferry::deployment
