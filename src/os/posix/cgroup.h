// Linux's control groups, by which a container is given its share of a machine.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ferry {

struct Cgroup {
  std::filesystem::path folder;
  bool is_version_2 = false;
};

/// The process's own for a controller such as "cpu", and its ancestors. /proc and the mounts are
/// looked for under `root`.
std::vector<Cgroup> own_cgroups(const std::string& controller, const std::filesystem::path& root);

}  // namespace ferry
