#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace ferry {

/// The CPUs that this process can keep busy: its affinity mask, capped by its cgroups' quotas.
int usable_cpus();

/// The same, but on ARM without the little cores: a layer is as slow as its slowest thread.
int default_threads();

/// Those of `cpus` that the kernel, under `root`, rates at two thirds of the fastest or more.
std::vector<int> big_cores(const std::vector<int>& cpus, const std::filesystem::path& root = "/");

/// The tightest CPU quota of the process's cgroup and its ancestors, in version 1 or 2, in CPUs.
/// /proc and the cgroup mounts are looked for under `root`.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace ferry
