#include "os/service.h"

#include <malloc.h>

#include <atomic>

#include "os/open_file.h"
#include "os/windows/win32.h"
// After Windows' own header.
#include <psapi.h>

namespace ferry {
namespace {

HANDLE stop = nullptr;

BOOL WINAPI on_stop(DWORD event) {
  static std::atomic_flag was_asked;
  if (event == CTRL_LOGOFF_EVENT) return TRUE;  // A service hears of every user's.
  if (was_asked.test_and_set()) return FALSE;
  ::SetEvent(stop);
  // For these, the process ends as soon as the handler returns.
  if (event == CTRL_CLOSE_EVENT || event == CTRL_SHUTDOWN_EVENT) ::Sleep(INFINITE);
  return TRUE;
}

}  // namespace

void catch_stop_signals() {
  stop = ::CreateEventW(nullptr, TRUE, FALSE, nullptr);
  ::SetConsoleCtrlHandler(on_stop, TRUE);
}

void wait_for_stop_signal() { ::WaitForSingleObject(stop, INFINITE); }

FileStamp stamp_of(const std::filesystem::path& path) {
  const std::optional<FileIdentity> identity = identity_of(path.string());
  if (!identity) return {};
  const win32::Handle file = win32::look_at(path);
  FILE_BASIC_INFO times{};
  LARGE_INTEGER size{};
  ::GetFileInformationByHandleEx(file.get(), FileBasicInfo, &times, sizeof times);
  ::GetFileSizeEx(file.get(), &size);
  // `copy` keeps the time of the last write, and FAT has no time of the last change.
  constexpr std::int64_t ticks_to_1970 = 116'444'736'000'000'000;
  const std::int64_t ticks = std::max(times.ChangeTime.QuadPart, times.LastWriteTime.QuadPart);
  return {identity->first, identity->second, size.QuadPart,
          std::max<std::int64_t>(ticks - ticks_to_1970, 0) * 100};
}

std::size_t resident_memory_bytes() {
  PROCESS_MEMORY_COUNTERS memory{};
  ::GetProcessMemoryInfo(::GetCurrentProcess(), &memory, sizeof memory);
  return memory.WorkingSetSize;
}

void limit_heaps(int /*count*/) {}

void return_free_memory() { ::_heapmin(); }

}  // namespace ferry
