// What a program or a shared library says about itself, read without loading it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

struct ElfFile {
  std::string architecture;                  ///< "x86_64", "aarch64", "armv7", ...
  std::vector<std::string> libraries;        ///< Those that it needs, as "libm.so.6".
  std::vector<std::string> run_path;         ///< Where it has them looked for, as "$ORIGIN/../lib".
  std::vector<std::string> needed_versions;  ///< Of their symbols, as "GLIBC_2.28".
  std::vector<std::string> defined_versions;  ///< Of its own symbols.
};

/// Nothing, if the file is not ELF. One that is cut off or damaged is refused. Of a big-endian
/// file, only the architecture is read.
std::optional<ElfFile> read_elf(const std::filesystem::path& path);

/// The one that this process runs on, named as in ElfFile.
std::string_view own_architecture();

}  // namespace ferry
