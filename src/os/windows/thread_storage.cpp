// g++ keeps a thread's thread_local variables on the heap here. MinGW frees them as the thread or
// the process ends, but leaves the pointer, and a later destructor that uses one would read freed
// memory; that of std::cerr does. With the pointer cleared, it gets a new variable.
#include <array>
#include <atomic>

#include "os/windows/win32.h"

namespace {

std::array<std::atomic<DWORD>, 8> keys;
std::atomic<std::size_t> key_count = 0;

void clear(void* freed) {
  for (std::size_t i = 0; i < key_count; ++i) {
    if (::TlsGetValue(keys.at(i)) == freed) ::TlsSetValue(keys.at(i), nullptr);
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int __real___mingwthr_key_dtor(DWORD key, void (*destroy)(void*));

// The linker puts it in the place of MinGW's own. Those that are added last run first.
extern "C" int __wrap___mingwthr_key_dtor(DWORD key, void (*destroy)(void*)) {
  keys.at(key_count++) = key;
  __real___mingwthr_key_dtor(key, clear);
  return __real___mingwthr_key_dtor(key, destroy);
}
// NOLINTEND(readability-identifier-naming)
