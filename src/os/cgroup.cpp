#include "os/cgroup.h"

#include <fstream>
#include <optional>
#include <sstream>

namespace ferry {
namespace {

namespace fs = std::filesystem;

bool lists(const std::string& controllers, const std::string& wanted) {
  return ("," + controllers + ",").find("," + wanted + ",") != std::string::npos;
}

/// Lines of /proc/self/cgroup are "4:cpu,cpuacct:/path" in version 1, and "0::/path" in version 2.
std::optional<fs::path> own_group(const fs::path& root, const std::string& controller,
                                  bool version_2) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(file, id, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, path)) {
    if (version_2 ? controllers.empty() : lists(controllers, controller)) return path;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Cgroup> own_cgroups(const std::string& controller, const fs::path& root) {
  std::vector<Cgroup> groups;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // "37 36 0:33 /mounted/group /sys/fs/cgroup/cpu rw,relatime - cgroup cgroup rw,cpu"
    const std::size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string unused, mounted_group, mount_point, type, options;
    std::istringstream(line) >> unused >> unused >> unused >> mounted_group >> mount_point;
    std::istringstream(line.substr(separator)) >> unused >> type >> unused >> options;
    const bool version_2 = type == "cgroup2";
    if (!version_2 && !lists(options, controller)) continue;

    fs::path folder = root / fs::path(mount_point).relative_path();
    const fs::path group = own_group(root, controller, version_2).value_or(mounted_group);
    for (const fs::path& step : "." / group.lexically_relative(mounted_group)) {
      if (step == "..") break;
      groups.push_back({folder /= step, version_2});
    }
  }
  return groups;
}

}  // namespace ferry
