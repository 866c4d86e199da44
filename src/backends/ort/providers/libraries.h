// The libraries that a provider needs. ferry finds them and loads them itself, so that pip's and
// conda's folders need not be on the library path, and so that it can name all that are missing.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/ort/providers/library_names.h"

namespace ferry {

struct NeededLibrary {
  std::string soname;
  std::filesystem::path path;  ///< The copy to use, or else one that cannot be used, or empty.
  std::string problem;         ///< Why it cannot, as a sentence that begins with the path.
  std::vector<std::filesystem::path> other_copies;

  bool is_usable() const { return !path.empty() && problem.empty(); }
};

class LibrarySearch {
 public:
  /// The libraries of the environment that holds `provider_library` come before others'.
  explicit LibrarySearch(const std::filesystem::path& provider_library = {});

  NeededLibrary find(const std::string& soname) const;

  /// What the provider's library needs, and `more`, and what those need in turn, in the order in
  /// which to load them. The C and C++ runtimes are left to the loader.
  std::vector<NeededLibrary> needs(const std::vector<std::string>& more = {}) const;

 private:
  void add_needs(const std::filesystem::path& library, std::vector<std::string>& seen,
                 std::vector<NeededLibrary>& needs) const;
  void add(const std::string& soname, const std::vector<std::filesystem::path>& run_path,
           std::vector<std::string>& seen, std::vector<NeededLibrary>& needs) const;
  NeededLibrary find(const std::string& soname, std::vector<std::filesystem::path> run_path) const;

  std::filesystem::path provider_library_;
  std::vector<std::filesystem::path> first_folders_;  ///< The loader puts them before a run path.
  std::vector<std::filesystem::path> folders_;
};

/// Loads them all, or refuses with every one that is missing or cannot be used.
void load_libraries(const std::vector<NeededLibrary>& libraries);

}  // namespace ferry
