#include "os/cpus.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <numeric>
#include <string>
#include <thread>

#include "os/cgroup.h"
#include "os/elf.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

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
  for (const auto& [folder, is_version_2] : own_cgroups("cpu", root)) {
    const std::optional<double> quota = quota_in(folder, is_version_2);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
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
  return within_quota(own_architecture() == "x86_64" ? cpus : big_cores(cpus));
}

}  // namespace ferry
