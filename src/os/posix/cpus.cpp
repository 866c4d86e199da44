#include "os/cpus.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <string>
#include <thread>

#include "os/lines.h"
#include "os/platform.h"
#include "os/posix/cgroup.h"
#include "os/posix/quotas.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

std::optional<double> quota_in(const fs::path& folder, bool version_2) {
  // The quota and the period. No limit is "max" in version 2, and -1 in version 1.
  std::vector<double> times = read_numbers(folder / (version_2 ? "cpu.max" : "cpu.cfs_quota_us"));
  if (!version_2)
    std::ranges::copy(read_numbers(folder / "cpu.cfs_period_us"), std::back_inserter(times));
  if (times.size() != 2 || times[0] <= 0 || times[1] <= 0) return std::nullopt;
  return times[0] / times[1];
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

fs::path folder_of(int cpu, const fs::path& root) {
  return root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
}

/// Such as "0-3,8".
std::vector<int> read_cpu_list(const fs::path& path) {
  std::vector<int> cpus;
  for (const std::string& line : read_lines(path)) {
    for (const std::string& range : split_at(line, ',')) {
      char* rest = nullptr;
      const long first = std::strtol(range.c_str(), &rest, 10);
      const long last = *rest == '-' ? std::strtol(rest + 1, nullptr, 10) : first;
      for (long cpu = first; cpu <= last; ++cpu) cpus.push_back(static_cast<int>(cpu));
    }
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
  std::vector<double> capacities;
  for (const int cpu : cpus) {
    const std::vector<double> stated = read_numbers(folder_of(cpu, root) / "cpu_capacity");
    if (stated.empty() || stated[0] <= 0) return cpus;
    capacities.push_back(stated[0]);
  }
  const double best = cpus.empty() ? 0 : std::ranges::max(capacities);
  std::vector<int> big;
  for (std::size_t i = 0; i < cpus.size(); ++i) {
    if (3 * capacities[i] >= 2 * best) big.push_back(cpus[i]);
  }
  return big;
}

std::vector<int> performance_cores(const std::vector<int>& cpus, const fs::path& root) {
  const std::vector<int> listed = read_cpu_list(root / "sys/devices/cpu_core/cpus");
  std::vector<int> fast;
  std::ranges::set_intersection(cpus, listed, std::back_inserter(fast));
  return fast.empty() ? cpus : fast;
}

std::vector<int> one_for_each_core(const std::vector<int>& cpus, const fs::path& root) {
  std::vector<int> firsts;
  for (const int cpu : cpus) {
    const std::vector<int> siblings =
        read_cpu_list(folder_of(cpu, root) / "topology/thread_siblings_list");
    if (std::ranges::find_first_of(siblings, firsts) == siblings.end()) firsts.push_back(cpu);
  }
  return firsts;
}

int usable_cpus() { return within_quota(cpus_in_affinity_mask()); }

int default_threads() {
  const std::vector<int> cpus = cpus_in_affinity_mask();
  return within_quota(one_for_each_core(own_architecture() == "x86_64" ? performance_cores(cpus)
                                                                       : big_cores(cpus)));
}

}  // namespace ferry
