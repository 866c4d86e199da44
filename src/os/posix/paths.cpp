#include "os/paths.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace ferry {

namespace fs = std::filesystem;

fs::path absolute_path(const fs::path& path) { return fs::absolute(path); }

fs::path real_path(const fs::path& path, std::error_code& error) {
  return fs::canonical(path, error);
}

fs::path resolved_path(const fs::path& path, std::error_code& error) {
  const fs::path whole = fs::absolute(path, error);
  return error ? fs::path() : fs::weakly_canonical(whole, error);
}

fs::path end_of_links(fs::path path) {
  constexpr int most_links = 40;  // The kernel's limit.
  std::error_code error;
  for (int count = 0; is_symlink(path, error); ++count) {
    if (count == most_links) return {};
    path = path.parent_path() / read_symlink(path, error);
  }
  return path;
}

fs::path long_form(const fs::path& path) { return path; }

fs::path plain_form(const fs::path& path) { return path; }

std::vector<std::string> expand_wildcards(const std::vector<std::string>& words) { return words; }

bool is_writable(const fs::path& folder) { return ::access(folder.c_str(), W_OK | X_OK) == 0; }

fs::path make_private_folder(const fs::path& start, std::error_code& error) {
  std::string name = fs::absolute(start).string() + "XXXXXX";
  if (::mkdtemp(name.data()) != nullptr) return name;
  error.assign(errno, std::generic_category());
  return {};
}

void remove_folder(const fs::path& folder) {
  // After an interruption, another thread may still be adding files.
  constexpr int most_tries = 8;
  std::error_code error;
  for (int i = 0; i < most_tries && (i == 0 || error); ++i) remove_all(folder, error);
}

void copy_permissions(const fs::path& from, const fs::path& to) {
  std::error_code error;
  const fs::perms permissions = fs::status(from, error).permissions();
  if (!error) fs::permissions(to, permissions, error);
}

bool exchange_folders(const fs::path& one, const fs::path& other) {
  constexpr unsigned exchange = 2;  // musl has no renameat2(), and no name for its flag.
  return ::syscall(SYS_renameat2, AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), exchange) == 0;
}

fs::path own_library() {
  static const char mark = 0;
  Dl_info info{};
  std::error_code ignored;
  return ::dladdr(&mark, &info) == 0 ? fs::path() : fs::weakly_canonical(info.dli_fname, ignored);
}

fs::path own_program() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

}  // namespace ferry
