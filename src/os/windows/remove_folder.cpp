// A file that is still mapped cannot be removed. It can be marked to go with its last user, which
// leaves its folder for later.
#include <mutex>

#include "os/paths.h"
#include "os/windows/win32.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

bool try_to_remove(const fs::path& path) {
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != end(entry);
       entry.increment(error)) {
    const std::wstring name = win32::long_form(entry->path());
    const DWORD attributes = ::GetFileAttributesW(name.c_str());
    if ((attributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) ==
        FILE_ATTRIBUTE_DIRECTORY) {
      try_to_remove(entry->path());
      continue;
    }
    if ((attributes & FILE_ATTRIBUTE_READONLY) != 0)
      ::SetFileAttributesW(name.c_str(), FILE_ATTRIBUTE_NORMAL);
    win32::open(
        name, DELETE, OPEN_EXISTING,
        FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS);
  }
  return ::RemoveDirectoryW(long_form(path).c_str()) || !win32::look_at(path);
}

struct Leftovers {
  ~Leftovers() { std::erase_if(folders, try_to_remove); }

  std::mutex mutex;
  std::vector<fs::path> folders;
} leftovers;

}  // namespace

void remove_folder(const fs::path& folder) {
  const std::scoped_lock lock(leftovers.mutex);
  leftovers.folders.push_back(folder);
  std::erase_if(leftovers.folders, try_to_remove);
}

}  // namespace ferry
