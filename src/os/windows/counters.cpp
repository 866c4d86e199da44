// Windows gives the CPU's counts only to administrators and drivers.
#include "os/counters.h"

namespace ferry {

CpuCounters::CpuCounters() = default;
CpuCounters::~CpuCounters() = default;

std::optional<double> CpuCounters::instructions_per_cycle(const std::function<void()>&) const {
  return std::nullopt;
}

}  // namespace ferry
