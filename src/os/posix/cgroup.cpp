#include "os/posix/cgroup.h"

#include <optional>

#include "os/lines.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

bool lists(const std::string& controllers, const std::string& wanted) {
  return ("," + controllers + ",").find("," + wanted + ",") != std::string::npos;
}

/// Lines of /proc/self/cgroup are "4:cpu,cpuacct:/path" in version 1, and "0::/path" in version 2.
std::optional<fs::path> own_group(const fs::path& root, const std::string& controller,
                                  bool version_2) {
  for (const std::string& line : read_lines(root / "proc/self/cgroup")) {
    const std::vector<std::string> fields = split_at(line, ':');
    if (fields.size() >= 3 && (version_2 ? fields[1].empty() : lists(fields[1], controller)))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Cgroup> own_cgroups(const std::string& controller, const fs::path& root) {
  std::vector<Cgroup> groups;
  for (const std::string& line : read_lines(root / "proc/self/mountinfo")) {
    // "37 36 0:33 /mounted/group /sys/fs/cgroup/cpu rw,relatime - cgroup cgroup rw,cpu"
    const std::size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    const std::vector<std::string> mount = split_at(line, ' ');
    const std::vector<std::string> system = split_at(line.substr(separator + 3), ' ');
    if (mount.size() < 5 || system.size() < 3) continue;
    const bool version_2 = system[0] == "cgroup2";
    if (!version_2 && !lists(system[2], controller)) continue;

    const std::string& mounted_group = mount[3];
    fs::path folder = root / fs::path(mount[4]).relative_path();
    const fs::path group = own_group(root, controller, version_2).value_or(mounted_group);
    for (const fs::path& step : "." / group.lexically_relative(mounted_group)) {
      if (step == "..") break;
      groups.push_back({folder /= step, version_2});
    }
  }
  return groups;
}

}  // namespace ferry
