#include <gtest/gtest.h>
#include <array>

#include "os/posix/quotas.h"
#include "os/temporary_folder.h"
#include "write_text.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

TEST(Cores, AreBigFromTwoThirdsOfTheFastest) {
  const TemporaryFolder folder;
  const auto big = [&](const std::vector<int>& capacities, const std::vector<int>& cpus) {
    for (std::size_t cpu = 0; cpu < capacities.size(); ++cpu) {
      write_text(
          folder.path() / ("sys/devices/system/cpu/cpu" + std::to_string(cpu)) / "cpu_capacity",
          std::to_string(capacities[cpu]) + "\n");
    }
    return big_cores(cpus, folder.path());
  };
  const std::vector<int> all = {0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_EQ(big({}, all), all);
  const std::vector<int> two_kinds = {414, 414, 414, 414, 1024, 1024, 1002, 1002};
  EXPECT_EQ(big(two_kinds, all), (std::vector{4, 5, 6, 7}));
  EXPECT_EQ(big(two_kinds, {0, 1}), (std::vector{0, 1}));
  EXPECT_EQ(big({280, 280, 280, 855, 855, 855, 855, 1024}, all), (std::vector{3, 4, 5, 6, 7}));
  EXPECT_EQ(big(std::vector(8, 1024), all), all);
}

TEST(Cores, SecondThreadsAndEfficiencyCoresAreLeftOut) {
  const TemporaryFolder folder;
  const auto chosen = [&](const std::vector<int>& cpus) {
    return one_for_each_core(performance_cores(cpus, folder.path()), folder.path());
  };
  const std::vector<int> all = {0, 1, 2, 3, 4, 5};
  EXPECT_EQ(chosen(all), all);
  const std::array siblings = {"0-1", "0-1", "2,5", "3", "4", "2,5"};
  for (const int cpu : all) {
    write_text(folder.path() / ("sys/devices/system/cpu/cpu" + std::to_string(cpu)) /
                   "topology/thread_siblings_list",
               std::string(siblings[cpu]) + "\n");
  }
  write_text(folder.path() / "sys/devices/cpu_core/cpus", "0-2,5\n");
  EXPECT_EQ(chosen(all), (std::vector{0, 2}));
  EXPECT_EQ(chosen({1, 5}), (std::vector{1, 5}));
  EXPECT_EQ(chosen({3, 4}), (std::vector{3, 4}));
}

TEST(Cgroup, Version2TakesTheTightestAncestor) {
  const TemporaryFolder folder;
  const fs::path& root = folder.path();
  EXPECT_EQ(cgroup_cpu_quota(root), std::nullopt);
  write_text(root / "proc/self/mountinfo", "30 2 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  write_text(root / "proc/self/cgroup", "0::/pod/job\n");
  write_text(root / "cg/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root), std::nullopt);
  write_text(root / "cg/pod/cpu.max", "250000 100000\n");
  write_text(root / "cg/cpu.max", "800000 100000\n");
  EXPECT_EQ(cgroup_cpu_quota(root), 2.5);
}

TEST(Cgroup, Version1InAContainer) {
  const TemporaryFolder folder;
  const fs::path& root = folder.path();
  write_text(root / "proc/self/mountinfo",
             "38 36 0:34 /docker/a /cg/set rw - cgroup cgroup rw,cpuset\n"
             "37 36 0:33 /docker/a /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  write_text(root / "proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n");
  write_text(root / "cg/cpu/cpu.cfs_period_us", "100000\n");
  write_text(root / "cg/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cpu_quota(root), std::nullopt);
  write_text(root / "cg/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_cpu_quota(root), 0.5);
}

TEST(AvailableMemory, IsWhatIsFreeWithinTheTightestCgroup) {
  const TemporaryFolder root;
  write_text(root.path() / "proc/meminfo", "MemFree: 10 kB\nMemAvailable:   4096 kB\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 4 << 20);
  write_text(root.path() / "proc/self/mountinfo", "1 2 0:3 / /cg rw - cgroup2 cgroup2 rw\n");
  write_text(root.path() / "proc/self/cgroup", "0::/pod/box\n");
  write_text(root.path() / "cg/pod/memory.max", "1048576\n");
  write_text(root.path() / "cg/pod/box/memory.max", "max\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 1 << 20);
}

}  // namespace
}  // namespace ferry
