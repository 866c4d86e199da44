#include "os/platform.h"

#include <cstdlib>

#include "os/windows/processors.h"
#include "os/windows/win32.h"

namespace ferry {

using namespace win32;

bool is_windows() { return true; }

std::string variable(const char* name) {
  return narrow(text_from([key = wide(name)](wchar_t* text, DWORD size) {
    return ::GetEnvironmentVariableW(key.c_str(), text, size);
  }));
}

void set_default_variable(const char* name, const char* value) {
  if (variable(name).empty()) ::_putenv_s(name, value);  // It sets Windows' copy too.
}

int allowed_cpus() { return static_cast<int>(win32::usable_processors().size()); }

int process_id() { return static_cast<int>(::GetCurrentProcessId()); }

void settle_worker(int number) {
  // Else Windows moves it to an efficiency core whenever the program's window is not in front.
  THREAD_POWER_THROTTLING_STATE full_speed{THREAD_POWER_THROTTLING_CURRENT_VERSION,
                                           THREAD_POWER_THROTTLING_EXECUTION_SPEED, 0};
  ::SetThreadInformation(::GetCurrentThread(), ThreadPowerThrottling, &full_speed,
                         sizeof full_speed);

  // Before Windows 11, a thread stays in the group of the one that started it.
  if (::GetActiveProcessorGroupCount() == 1) return;
  const std::vector<Processor> order = in_order_of_use(usable_processors());
  const auto group = static_cast<WORD>(order[number % order.size()].group);
  GROUP_AFFINITY affinity{};
  if (!::GetThreadGroupAffinity(::GetCurrentThread(), &affinity) || affinity.Group == group) return;
  affinity = {.Mask = ~KAFFINITY{0} >> (64 - ::GetActiveProcessorCount(group)), .Group = group};
  ::SetThreadGroupAffinity(::GetCurrentThread(), &affinity, nullptr);
}

}  // namespace ferry
