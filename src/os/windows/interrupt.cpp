// Windows calls a console's handlers on a thread of their own, the newest first.
#include "os/interrupt.h"

#include <atomic>
#include <mutex>

#include "os/windows/win32.h"

namespace ferry {
namespace {

/// Never destroyed, since Ctrl-C may come while the process exits.
struct Registry {
  std::recursive_mutex mutex;
  std::list<std::function<void()>> cleanups;
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

BOOL WINAPI clean_up_and_die(DWORD /*event*/) {
  static std::atomic_flag is_cleaning;  // Ctrl-C again means "at once".
  if (!is_cleaning.test_and_set()) {
    // It stays locked: a thread that would make or finish a temporary file stops there.
    registry().mutex.lock();
    for (const auto& undo : registry().cleanups) undo();
  }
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
