#include "os/system.h"

#include <glob.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <span>
#include <sstream>

#include "os/cgroup.h"
#include "os/elf.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

void read_loader_configuration(const fs::path& file, int depth, std::vector<fs::path>& folders) {
  constexpr int deepest = 4;
  for (const std::string& line : read_lines(file)) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string word;
    words >> word;
    if (word.starts_with('/')) folders.push_back(system_path(word));
    if (word != "include" || depth == deepest || !(words >> word)) continue;
    const fs::path pattern = word.starts_with('/') ? system_path(word) : file.parent_path() / word;
    glob_t found{};
    ::glob(pattern.c_str(), 0, nullptr, &found);
    for (const char* part : std::span(found.gl_pathv, found.gl_pathc)) {
      read_loader_configuration(part, depth + 1, folders);
    }
    ::globfree(&found);
  }
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<fs::path> folders_in_variable(const char* name) {
  std::vector<fs::path> folders;
  std::istringstream list(variable(name));
  for (std::string folder; std::getline(list, folder, ':');) {
    std::error_code ignored;
    if (!folder.empty()) folders.push_back(fs::absolute(folder, ignored));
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

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real;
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

bool is_executable(const std::string& path) { return ::access(path.c_str(), X_OK) == 0; }

fs::path find_program(const fs::path& name) {
  std::error_code ignored;
  if (name.has_parent_path()) return is_executable(name) ? fs::absolute(name, ignored) : "";
  for (const fs::path& folder : folders_in_variable("PATH")) {
    if (is_executable(folder / name)) return folder / name;
  }
  return {};
}

std::vector<fs::path> system_library_folders() {
  std::vector<fs::path> folders;
  read_loader_configuration(system_path("/etc/ld.so.conf"), 0, folders);
  const std::string triplet = std::string(own_architecture()) + "-linux-gnu";
  for (const fs::path top : {"/usr", "/"}) {
    for (const fs::path& lib : {top / "lib" / triplet, top / "lib64", top / "lib"}) {
      folders.push_back(system_path(lib));
    }
  }
  return folders;
}

fs::path loaded_library(const std::string& soname) {
  fs::path path;
  // With RTLD_NOLOAD, dlopen would still search the disk for the name.
  const auto visit = [&](const dl_phdr_info& library) {
    const fs::path file = library.dlpi_name;
    if (file.filename() == soname) path = file;
  };
  const auto call = [](dl_phdr_info* library, std::size_t, void* visitor) {
    (*static_cast<decltype(&visit)>(visitor))(*library);
    return 0;
  };
  ::dl_iterate_phdr(call, const_cast<void*>(static_cast<const void*>(&visit)));
  return path;
}

std::string kernel_name() {
  utsname names{};
  ::uname(&names);
  return std::string(names.sysname) + " " + names.release;
}

bool is_in_container() {
  return is_there(system_path("/.dockerenv")) || is_there(system_path("/run/.containerenv")) ||
         !variable("KUBERNETES_SERVICE_HOST").empty();
}

std::size_t available_memory_bytes(const std::filesystem::path& root) {
  std::size_t least = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  std::ifstream facts(root / "proc/meminfo");
  for (std::string word; facts >> word;) {
    if (std::size_t kilobytes = 0; word == "MemAvailable:" && facts >> kilobytes) {
      least = kilobytes << 10;
    }
  }
  for (const auto& [folder, is_version_2] : own_cgroups("memory", root)) {
    std::ifstream file(folder / (is_version_2 ? "memory.max" : "memory.limit_in_bytes"));
    if (std::size_t limit = 0; file >> limit) least = std::min(least, limit);
  }
  for (const auto resource : {RLIMIT_DATA, RLIMIT_AS}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) {
      least = std::min<std::size_t>(least, limit.rlim_cur);
    }
  }
  return least;
}

}  // namespace ferry
