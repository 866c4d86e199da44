// The CPU's own counts of instructions and cycles, through the kernel's perf events.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace ferry {

/// Counts in user code, on this thread and on those that it starts from here on.
class CpuCounters {
 public:
  CpuCounters();
  CpuCounters(const CpuCounters&) = delete;
  CpuCounters& operator=(const CpuCounters&) = delete;
  ~CpuCounters();

  /// Where the kernel or the machine gives no counts, nothing, and `action` is not called.
  std::optional<double> instructions_per_cycle(const std::function<void()>& action) const;

 private:
  // File descriptors, one for each kind of core.
  std::vector<int> instructions_;
  std::vector<int> cycles_;
};

}  // namespace ferry
