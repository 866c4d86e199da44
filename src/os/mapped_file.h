#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "os/file.h"

namespace ferry {

/// A file's bytes, read from disk only where they are touched. A pipe is read whole.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return is_mapped() ? mapping_ : Bytes(copy_); }
  bool is_mapped() const { return !mapping_.empty(); }

  /// Gives back the memory of a part that has been read. It can still be read again.
  void release(Bytes part) const;

 private:
  Bytes mapping_;
  std::vector<std::uint8_t> copy_;
};

}  // namespace ferry
