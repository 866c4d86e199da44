// Windows calls a console's handlers on a thread of their own, the newest first.
#include "os/interrupt.h"

#include <atomic>
#include <mutex>

#include "os/cleanups.h"
#include "os/windows/win32.h"

namespace ferry {

using cleanups::registry;

namespace {

BOOL WINAPI clean_up_and_die(DWORD /*event*/) {
  static std::atomic_flag is_cleaning;  // Ctrl-C again means "at once".
  if (!is_cleaning.test_and_set()) registry().undo_all();
  return ::TerminateProcess(::GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

}  // namespace

void clean_up_when_interrupted() { ::SetConsoleCtrlHandler(clean_up_and_die, TRUE); }

Cleanup::Cleanup(std::function<void()> undo) {
  const std::scoped_lock lock(registry().mutex);
  entry_ = registry().cleanups.insert(registry().cleanups.begin(), std::move(undo));
}

Cleanup::~Cleanup() {
  const std::scoped_lock lock(registry().mutex);
  registry().cleanups.erase(entry_);
}

void without_interruption(const std::function<void()>& action) {
  const std::scoped_lock lock(registry().mutex);
  action();
}

}  // namespace ferry
