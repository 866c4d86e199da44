#include "base/cpus.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>
#include <string>
#include <thread>

#include "base/elf.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// Lines of /proc/self/cgroup are "4:cpu,cpuacct:/path" in version 1, and "0::/path" in version 2.
std::optional<fs::path> own_group(const fs::path& root, bool version_2) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(file, id, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, path)) {
    if (version_2 ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return std::nullopt;
}

std::optional<double> quota_in(const fs::path& folder, bool version_2) {
  double quota = 0;  // No limit is "max" in version 2, and -1 in version 1.
  double period = 0;
  if (version_2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

std::vector<int> cpus_in_affinity_mask() {
  std::array<cpu_set_t, 8> mask{};  // One set holds 1,024 CPUs.
  std::vector<int> cpus;
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
    cpus.resize(std::thread::hardware_concurrency());
    std::iota(cpus.begin(), cpus.end(), 0);
    return cpus;
  }
  for (int cpu = 0; cpu < std::ssize(mask) * CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

int within_quota(const std::vector<int>& cpus) {
  const auto count = static_cast<double>(cpus.size());
  return static_cast<int>(
      std::max(1.0, std::min(count, std::ceil(cgroup_cpu_quota().value_or(count)))));
}

}  // namespace

std::optional<double> cgroup_cpu_quota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // "37 36 0:33 /mounted/group /sys/fs/cgroup/cpu rw,relatime - cgroup cgroup rw,cpu"
    const std::size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string unused, mounted_group, mount_point, type, options;
    std::istringstream(line) >> unused >> unused >> unused >> mounted_group >> mount_point;
    std::istringstream(line.substr(separator)) >> unused >> type >> unused >> options;
    const bool version_2 = type == "cgroup2";
    if (!version_2 && !lists_cpu(options)) continue;

    fs::path folder = root / fs::path(mount_point).relative_path();
    const fs::path group = own_group(root, version_2).value_or(mounted_group);
    for (const fs::path& step : "." / group.lexically_relative(mounted_group)) {
      if (step == "..") break;
      folder /= step;
      const std::optional<double> quota = quota_in(folder, version_2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

std::vector<int> big_cores(const std::vector<int>& cpus, const fs::path& root) {
  std::vector<long> capacities;
  for (const int cpu : cpus) {
    const fs::path folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
    if (!(std::ifstream(folder / "cpu_capacity") >> capacities.emplace_back())) return cpus;
  }
  const long best = cpus.empty() ? 0 : std::ranges::max(capacities);
  std::vector<int> big;
  for (std::size_t i = 0; i < cpus.size(); ++i) {
    if (3 * capacities[i] >= 2 * best) big.push_back(cpus[i]);
  }
  return big;
}

int usable_cpus() { return within_quota(cpus_in_affinity_mask()); }

int default_threads() {
  const std::vector<int> cpus = cpus_in_affinity_mask();
  return within_quota(own_architecture() == "aarch64" ? big_cores(cpus) : cpus);
}

}  // namespace ferry
