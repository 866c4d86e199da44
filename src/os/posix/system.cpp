#include "os/system.h"

#include <glob.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <span>
#include <sstream>

#include "os/posix/cgroup.h"
#include "os/posix/quotas.h"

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

/// Of the first line such as `key : value` or `KEY="value"`.
std::string value_of(const std::vector<std::string>& lines, std::string_view key) {
  for (const std::string& line : lines) {
    if (!line.starts_with(key)) continue;
    const std::size_t start = line.find_first_not_of(" \t:=\"", key.size());
    if (start != std::string::npos)
      return line.substr(start, line.find_last_not_of(" \"") + 1 - start);
  }
  return "";
}

}  // namespace

bool is_executable(const std::string& path) { return ::access(path.c_str(), X_OK) == 0; }

fs::path find_program(const fs::path& name) {
  if (name.has_parent_path()) return is_executable(name) ? absolute_path(name) : "";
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

MachineNames machine_names() {
  utsname kernel{};
  ::uname(&kernel);
  const std::vector<std::string> cpu = read_lines(system_path("/proc/cpuinfo"));
  return {.system = value_of(read_lines(system_path("/etc/os-release")), "PRETTY_NAME"),
          .kernel = std::string(kernel.sysname) + " " + kernel.release,
          .cpu = value_of(cpu, "model name"),
          .features = split_at(value_of(cpu, "flags") + " " + value_of(cpu, "Features"), ' ')};
}

bool has_display_adapter(int vendor) {
  constexpr int display_class = 3;
  const auto number_in = [](const fs::path& file) {
    const std::vector<double> numbers = read_numbers(file);
    return numbers.empty() ? 0 : static_cast<int>(numbers.front());
  };
  return std::ranges::any_of(list_folder(system_path("/sys/bus/pci/devices")), [&](auto& device) {
    return number_in(device / "vendor") == vendor &&
           number_in(device / "class") >> 16 == display_class;
  });
}

fs::path cache_folder() {
  const fs::path chosen = variable("XDG_CACHE_HOME");
  return chosen.empty() ? fs::path(variable("HOME")) / ".cache" : chosen;
}

bool is_in_container() {
  return is_there(system_path("/.dockerenv")) || is_there(system_path("/run/.containerenv")) ||
         !variable("KUBERNETES_SERVICE_HOST").empty();
}

std::size_t available_memory_bytes() { return available_memory_bytes(system_path("/")); }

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
