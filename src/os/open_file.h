// The calls that reading and writing a file are made of. Names are UTF-8, and each failure is a
// std::system_error.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <utility>

namespace ferry {

class OpenFile {
 public:
  enum class Use { read, append, write_to_device, lock };

  OpenFile(const std::string& path, Use use);
  /// Makes a new one, which is as private as the file `like`, if there is that.
  OpenFile(const std::string& path, const std::string& like);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  std::uint64_t size() const;                              ///< 0 for a pipe.
  std::size_t read(std::span<std::uint8_t> buffer) const;  ///< 0 at the end.
  void write(std::span<const std::uint8_t> bytes) const;
  void flush_to_disk() const;
  /// Waits until no other OpenFile, of any process, has locked the file. It lasts until closing.
  void lock() const;

 private:
  std::intptr_t handle_;
};

/// The same for all the names of one file: its device, and its number there.
using FileIdentity = std::pair<std::uint64_t, std::uint64_t>;

/// Nothing, unless it is a plain file.
std::optional<FileIdentity> identity_of(const std::string& path);

/// Whether something is there that is neither a plain file nor a folder, such as a pipe.
bool is_device(const std::string& path);

/// Whether the disk is full or failing.
bool is_fault_of_disk(std::error_code error);

/// Puts a file in the place of another, even one that is being read or is mapped.
void replace_file(const std::string& from, const std::string& to);

}  // namespace ferry
