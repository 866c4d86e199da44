// Windows calls a console's handlers on a thread of their own, the newest first.
#include "os/interrupt.h"

#include <atomic>
#include <mutex>

#include "os/windows/win32.h"

namespace ferry {
namespace {

// Never destroyed, since Ctrl-C may come while the process exits.
std::recursive_mutex& mutex = *new std::recursive_mutex;
auto& cleanups = *new std::list<std::function<void()>>;

BOOL WINAPI clean_up_and_die(DWORD /*event*/) {
  static std::atomic_flag is_cleaning;  // Ctrl-C again means "at once".
  if (!is_cleaning.test_and_set()) {
    mutex.lock();  // It stays locked: a thread that would make or finish a temporary file stops.
    for (const auto& undo : cleanups) undo();
  }
  return ::TerminateProcess(::GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

}  // namespace

void clean_up_when_interrupted() { ::SetConsoleCtrlHandler(clean_up_and_die, TRUE); }

Cleanup::Cleanup(std::function<void()> undo) {
  const std::scoped_lock lock(mutex);
  entry_ = cleanups.insert(cleanups.begin(), std::move(undo));
}

Cleanup::~Cleanup() {
  const std::scoped_lock lock(mutex);
  cleanups.erase(entry_);
}

void without_interruption(const std::function<void()>& action) {
  const std::scoped_lock lock(mutex);
  action();
}

}  // namespace ferry
