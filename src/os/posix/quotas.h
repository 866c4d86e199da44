// How much of the machine Linux gives this process. /proc and /sys are looked for under `root`.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

namespace ferry {

/// Those of `cpus` that the kernel rates at two thirds of the fastest or more.
std::vector<int> big_cores(const std::vector<int>& cpus, const std::filesystem::path& root = "/");

/// Those of `cpus`, which are sorted, that are not an Intel hybrid's efficiency cores.
std::vector<int> performance_cores(const std::vector<int>& cpus,
                                   const std::filesystem::path& root = "/");

/// Without the second hardware thread of any core.
std::vector<int> one_for_each_core(const std::vector<int>& cpus,
                                   const std::filesystem::path& root = "/");

/// The tightest CPU quota of the process's cgroup and its ancestors, in version 1 or 2, in CPUs.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root = "/");

std::size_t available_memory_bytes(const std::filesystem::path& root);

}  // namespace ferry
