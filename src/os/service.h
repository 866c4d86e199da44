// What a process that runs for months needs of the system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace ferry {

/// From now on, SIGTERM and Ctrl-C only end wait_for_stop_signal(). A second one ends the process.
/// Signals belong to a program, so only the command line asks for this.
void catch_stop_signals();
void wait_for_stop_signal();

/// Differs once a file has been written to, or its path leads to another. It is zeros for a pipe,
/// a folder, or nothing.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const FileStamp&) const = default;
};
FileStamp stamp_of(const std::filesystem::path& path);

std::size_t resident_memory_bytes();

/// The allocator makes up to eight heaps for each CPU, and what is freed in one is of no use to the
/// threads of another. It is the whole program's, so only the command line asks for this.
void limit_heaps(int count);

/// Gives the system the memory that has been freed.
void return_free_memory();

}  // namespace ferry
