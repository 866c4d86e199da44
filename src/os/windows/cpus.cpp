#include "os/cpus.h"

#include <algorithm>

#include "os/windows/processors.h"
#include "os/windows/win32.h"

namespace ferry {
namespace {

/// A container is a job, with a cap in ten-thousandths of the machine.
int within_quota(int count) {
  JOBOBJECT_CPU_RATE_CONTROL_INFORMATION rate{};
  if (!::QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation, &rate, sizeof rate,
                                   nullptr) ||
      (rate.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) == 0) {
    return count;
  }
  const DWORD quota =
      (rate.CpuRate * ::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) + 9999) / 10000;
  return std::clamp(static_cast<int>(quota), 1, count);
}

}  // namespace

int usable_cpus() { return within_quota(static_cast<int>(win32::usable_processors().size())); }

int default_threads() { return within_quota(win32::threads_for(win32::usable_processors())); }

}  // namespace ferry
