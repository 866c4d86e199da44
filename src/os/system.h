// Looking around the machine. What is absent or unreadable comes back empty.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "os/lines.h"

namespace ferry {

std::string variable(const char* name);

/// The folders in a variable such as PATH, made absolute.
std::vector<std::filesystem::path> folders_in_variable(const char* name);

/// One of the system's own paths, such as "/proc/cpuinfo", under $FERRY_SYSROOT if that is set.
std::filesystem::path system_path(const std::filesystem::path& absolute);

bool is_there(const std::filesystem::path& path);
std::filesystem::path real_path(const std::filesystem::path& path);  ///< Else the path as given.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);  ///< Sorted.

/// A name without a slash is looked for on PATH.
std::filesystem::path find_program(const std::filesystem::path& name);
bool is_executable(const std::string& path);

/// Where the system's loader looks for libraries, LD_LIBRARY_PATH aside.
std::vector<std::filesystem::path> system_library_folders();

/// The file of a library that this process has loaded, by its soname.
std::filesystem::path loaded_library(const std::string& soname);

std::string kernel_name();  ///< "Linux 6.1.0"
bool is_in_container();

/// What a new process could take without swapping, within the limits of its cgroups and its own.
std::size_t available_memory_bytes(const std::filesystem::path& root = system_path("/"));

}  // namespace ferry
