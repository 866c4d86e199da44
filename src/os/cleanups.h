// Every living Cleanup, for each system's handler of interruptions.
#pragma once

#include <functional>
#include <list>
#include <mutex>

namespace ferry::cleanups {

struct Registry {
  std::recursive_mutex mutex;
  std::list<std::function<void()>> cleanups;

  /// It stays locked: a thread that would make or finish a temporary file stops there.
  void undo_all() {
    mutex.lock();
    for (const auto& undo : cleanups) undo();
  }
};

/// Never destroyed, since an interruption may come while the process exits.
inline Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

}  // namespace ferry::cleanups
