#include "os/usage.h"

#include "os/windows/win32.h"
// After Windows' own header.
#include <psapi.h>

namespace ferry {
namespace {

/// In tenths of a microsecond, on all threads.
std::uint64_t cpu_time() {
  FILETIME created{}, exited{}, kernel{}, user{};
  ::GetProcessTimes(::GetCurrentProcess(), &created, &exited, &kernel, &user);
  return ((std::uint64_t{kernel.dwHighDateTime} + user.dwHighDateTime) << 32) +
         kernel.dwLowDateTime + user.dwLowDateTime;
}

}  // namespace

std::size_t peak_memory_bytes() {
  PROCESS_MEMORY_COUNTERS memory{};
  ::GetProcessMemoryInfo(::GetCurrentProcess(), &memory, sizeof memory);
  return memory.PeakWorkingSetSize;
}

void wait_until_idle() {
  constexpr DWORD longer_than_a_tick = 20;  // CPU time is counted in ticks of 16 ms.
  for (DWORD waited = 0; waited < 1000; waited += longer_than_a_tick) {
    const std::uint64_t before = cpu_time();
    ::Sleep(longer_than_a_tick);
    if (cpu_time() == before) return;
  }
}

}  // namespace ferry
