#include "os/counters.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>

namespace ferry {
namespace {

void open_counter(std::uint32_t unit, std::uint64_t event, std::vector<int>& counters) {
  perf_event_attr settings{};
  settings.size = sizeof settings;
  settings.type = unit;
  settings.config = event;
  settings.inherit = 1;
  // Without these, the usual perf_event_paranoid of 2 refuses.
  settings.exclude_kernel = 1;
  settings.exclude_hv = 1;
  const long counter = ::syscall(SYS_perf_event_open, &settings, /*this thread*/ 0, /*any CPU*/ -1,
                                 /*no group*/ -1, PERF_FLAG_FD_CLOEXEC);
  if (counter >= 0) counters.push_back(static_cast<int>(counter));
}

/// Each kind of ARM core has a unit of its own, and a generic event would count on only one.
std::vector<std::uint32_t> arm_units() {
  std::vector<std::uint32_t> units;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator("/sys/bus/event_source/devices", ignored)) {
    std::uint32_t unit = 0;
    if (entry.path().filename().string().starts_with("armv") &&
        std::ifstream(entry.path() / "type") >> unit) {
      units.push_back(unit);
    }
  }
  return units;
}

std::uint64_t total_of(const std::vector<int>& counters) {
  std::uint64_t total = 0;
  for (const int counter : counters) {
    std::uint64_t count = 0;
    if (::read(counter, &count, sizeof count) == sizeof count) total += count;
  }
  return total;
}

}  // namespace

CpuCounters::CpuCounters() {
  constexpr std::uint64_t arm_instructions_retired = 0x08;
  constexpr std::uint64_t arm_cycles = 0x11;
  for (const std::uint32_t unit : arm_units()) {
    open_counter(unit, arm_instructions_retired, instructions_);
    open_counter(unit, arm_cycles, cycles_);
  }
  if (!instructions_.empty() || !cycles_.empty()) return;
  open_counter(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, instructions_);
  open_counter(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, cycles_);
}

CpuCounters::~CpuCounters() {
  for (const int counter : instructions_) ::close(counter);
  for (const int counter : cycles_) ::close(counter);
}

std::optional<double> CpuCounters::instructions_per_cycle(
    const std::function<void()>& action) const {
  if (cycles_.empty() || instructions_.size() != cycles_.size()) return std::nullopt;
  const std::uint64_t instructions_before = total_of(instructions_);
  const std::uint64_t cycles_before = total_of(cycles_);
  action();
  const std::uint64_t instructions = total_of(instructions_) - instructions_before;
  const std::uint64_t cycles = total_of(cycles_) - cycles_before;
  if (instructions == 0 || cycles == 0) return std::nullopt;
  return static_cast<double>(instructions) / static_cast<double>(cycles);
}

}  // namespace ferry
