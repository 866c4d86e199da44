// Looking around the machine. What is absent or unreadable comes back empty.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "os/lines.h"
#include "os/paths.h"
#include "os/platform.h"

namespace ferry {

/// The folders in a variable such as PATH, made absolute.
std::vector<std::filesystem::path> folders_in_variable(const char* name);

/// One of the system's own paths, such as "/proc/cpuinfo", under $FERRY_SYSROOT if that is set.
std::filesystem::path system_path(const std::filesystem::path& absolute);

bool is_there(const std::filesystem::path& path);
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);  ///< Sorted.

/// A name without a slash is looked for on PATH.
std::filesystem::path find_program(const std::filesystem::path& name);
bool is_executable(const std::string& path);

/// Where the system's loader looks for libraries, the library path aside.
std::vector<std::filesystem::path> system_library_folders();

struct MachineNames {
  std::string system;  ///< "Debian GNU/Linux 12 (bookworm)"
  std::string kernel;  ///< "Linux 6.1.0"
  std::string cpu;
  std::vector<std::string> features;  ///< The CPU's, as Linux names them.
};
MachineNames machine_names();

/// Whether a display adapter of this PCI vendor is plugged in, with a driver or without.
bool has_display_adapter(int vendor);

/// Where the user's programs keep what they can make again.
std::filesystem::path cache_folder();

bool is_in_container();

/// What a new process could take without swapping, within the limits of its container and its own.
std::size_t available_memory_bytes();

}  // namespace ferry
