#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/ordered_work.h"
#include "base/tensor.h"
#include "base/text.h"
#include "os/cpus.h"
#include "os/file.h"
#include "os/isolate.h"
#include "os/output.h"
#include "os/system.h"
#include "os/temporary_folder.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

void write_text(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  write_file(path, {as_bytes(text)});
}

TEST(Tensor, CountsElementsAndBytes) {
  EXPECT_EQ(Tensor(ElementType::float16, {2, 3}).byte_size(), 12);
  EXPECT_EQ(Tensor(ElementType::int4, {3}).byte_size(), 2);
  EXPECT_EQ(Tensor(ElementType::int64, {}).size(), 1);
  EXPECT_EQ(Tensor(ElementType::int64, {1LL << 62, 0}).size(), 0);
}

TEST(Tensor, RefusesImpossibleShapesAndWrongTypes) {
  EXPECT_THROW(Tensor(ElementType::uint8, {2, -1}), Error);
  EXPECT_THROW(Tensor(ElementType::uint8, {1LL << 40, 1LL << 40}), Error);
  EXPECT_THROW(Tensor(ElementType::uint8, {1}).values<float>(), Error);
  EXPECT_THROW(Tensor::view<float>(nullptr, {1}), Error);
}

TEST(Tensor, ViewSharesMemoryAndKeepsItsOwner) {
  auto values = std::make_shared<std::vector<int>>(4, 7);
  const int* address = values->data();
  const Tensor view = Tensor::view(ElementType::int32, {2, 2}, address, values);
  values.reset();
  EXPECT_EQ(view.data(), address);
  EXPECT_EQ(view.values<int>()[3], 7);
  EXPECT_EQ(describe(view), "int32 [2,2]");
}

TEST(File, IsReplacedWholeAndLeavesNothingElse) {
  const TemporaryFolder folder;
  const fs::path path = folder.path() / "file";
  write_text(path, "a longer text");
  write_file(path, {as_bytes("one "), as_bytes("two")});
  EXPECT_EQ(as_text(read_file(path)), "one two");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  EXPECT_THROW(read_file(path, 6), Error);
  EXPECT_THROW(read_file(folder.path()), Error);
  EXPECT_THROW(write_file(folder.path() / "missing" / "file", {}), Error);
}

TEST(Text, CannotDriveTheTerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b caf\xc3\xa9"), "a\\x1b[2J\\x0a\\u009b caf\xc3\xa9");
  EXPECT_EQ(printable("a\r\nb", /*keep_lines=*/true), "a\\x0d\nb");
}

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

using Work = OrderedWork<std::size_t>;

std::vector<std::size_t> numbers(std::size_t first, std::size_t count) {
  std::vector<std::size_t> result(count);
  std::iota(result.begin(), result.end(), first);
  return result;
}

TEST(OrderedWork, KeepsOrderAndDoesNotRunAwayFromASlowItem) {
  std::atomic<std::size_t> produced = 0;
  std::size_t produced_meanwhile = 0;
  std::vector<std::size_t> consumed;
  Work::run(
      {.count = 5000, .workers = 4, .chunk = 3, .is_even = true},
      [&](std::size_t first, std::size_t count) {
        if (first == 0) {
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
          produced_meanwhile = produced;
        }
        produced += count;
        return numbers(first, count);
      },
      [&](std::size_t item) { consumed.push_back(item); });
  EXPECT_EQ(consumed, numbers(0, 5000));
  EXPECT_LT(produced_meanwhile, 300);
}

TEST(OrderedWork, EvenChunksDifferByOneAtMost) {
  for (std::size_t count = 1; count < 40; ++count) {
    std::vector<std::size_t> sizes;  // For each item, that of its chunk.
    Work::run(
        {.count = count, .workers = 3, .chunk = 4, .is_even = true},
        [](std::size_t, std::size_t size) { return std::vector(size, size); },
        [&](std::size_t size) { sizes.push_back(size); });
    ASSERT_EQ(sizes.size(), count);
    const auto [least, most] = std::ranges::minmax(sizes);
    EXPECT_LE(most, std::min<std::size_t>({least + 1, 4, (count + 2) / 3})) << count;
  }
}

TEST(OrderedWork, StopsAtAnException) {
  const Work::Pacing plan{.count = 5000, .workers = 3};
  const auto produce = [](std::size_t first, std::size_t count) {
    if (first == 7) refuse("seven");
    return numbers(first, count);
  };
  EXPECT_THROW(Work::run(plan, produce, [](std::size_t) {}), Error);
  EXPECT_THROW(Work::run(plan, numbers, [](std::size_t) { refuse("full"); }), Error);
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

TEST(Isolate, ReturnsAResultAnErrorOrACrash) {
  int count = 0;
  EXPECT_EQ(run_isolated([&] { return ++count; }), 1);
  EXPECT_EQ(count, 0);
  EXPECT_THROW(run_isolated([]() -> int { refuse("no"); }), Error);
  EXPECT_THROW(run_isolated([] { return std::raise(SIGKILL); }), Error);
}

}  // namespace
}  // namespace ferry
