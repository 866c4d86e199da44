#include "os/system.h"

#include <algorithm>

namespace ferry {

namespace fs = std::filesystem;

std::vector<fs::path> folders_in_variable(const char* name) {
  std::vector<fs::path> folders;
  for (std::string& folder : split_at(variable(name), is_windows() ? ';' : ':')) {
    if (is_windows()) std::erase(folder, '"');
    if (!folder.empty()) folders.push_back(absolute_path(folder));
  }
  return folders;
}

fs::path system_path(const fs::path& absolute) {
  const fs::path root = variable("FERRY_SYSROOT");
  return root.empty() ? absolute : root / absolute.relative_path();
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  std::ranges::sort(paths, {}, [](const fs::path& path) -> auto& { return path.native(); });
  return paths;
}

}  // namespace ferry
