#pragma once

#include <filesystem>
#include <optional>

namespace ferry {

/// The CPUs that this process can keep busy: its affinity mask, capped by its cgroups' quotas.
int usable_cpus();

/// The tightest CPU quota of the process's cgroup and its ancestors, in version 1 or 2, in CPUs.
/// /proc and the cgroup mounts are looked for under `root`.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace ferry
