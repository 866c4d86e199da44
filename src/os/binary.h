// What a program or a shared library says about itself, read without loading it, on any system.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ferry {

struct Binary {
  std::string architecture;  ///< "x86_64", "aarch64", "armv7", ...
  bool is_for_windows = false;
  std::vector<std::string> libraries;        ///< Those that it needs, as "libm.so.6".
  std::vector<std::string> run_path;         ///< Where it has them looked for, as "$ORIGIN/../lib".
  std::vector<std::string> needed_versions;  ///< Of their symbols, as "GLIBC_2.28".
  std::vector<std::string> defined_versions;  ///< Of its own symbols.
  std::string version;                        ///< A DLL's, as "1.24.2".
};

/// Nothing, if the file is neither ELF nor PE. One that is cut off or damaged is refused. Of a
/// big-endian file, only the architecture is read.
std::optional<Binary> read_binary(const std::filesystem::path& path);

/// Refuses one that this machine cannot load.
void check_suits_this_machine(const Binary& binary, const std::filesystem::path& path);

/// Whether every Windows has the DLL, and whether it is of Visual C++'s runtime, which some lack.
bool comes_with_windows(const std::string& library);
bool is_visual_cpp_runtime(const std::string& library);

constexpr const char* install_visual_cpp_runtime = "winget install Microsoft.VCRedist.2015+.x64";

}  // namespace ferry
