// ferry.exe. The command itself is in ferry.dll, so that a bundle holds the engine once. Linked to
// that, the program would answer its absence with a dialog box. It does without the C++ library.
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cstdio>
#include <cstdlib>
#include <cwchar>

#include "os/entry.h"

namespace {

constexpr DWORD longest_path = 32768;

char* utf8_of(const wchar_t* text) {
  const int size = ::WideCharToMultiByte(CP_UTF8, 0, text, -1, nullptr, 0, nullptr, nullptr);
  auto* utf8 = static_cast<char*>(std::malloc(size));
  ::WideCharToMultiByte(CP_UTF8, 0, text, -1, utf8, size, nullptr, nullptr);
  return utf8;
}

void complain(const wchar_t* text) {
  DWORD count = 0;
  if (!::WriteConsoleW(::GetStdHandle(STD_ERROR_HANDLE), text, std::wcslen(text), &count, nullptr))
    std::fputs(utf8_of(text), stderr);
}

/// The manifest asks for long paths too, but is heeded only if an administrator has allowed them.
/// This is the bit that it would set, which Go's programs rely on as well.
void allow_long_paths() {
  constexpr int flags_in_peb = 3;
  constexpr unsigned char is_long_path_aware = 0x80;
  auto* find_peb = reinterpret_cast<void*>(
      ::GetProcAddress(::GetModuleHandleW(L"ntdll.dll"), "RtlGetCurrentPeb"));
  reinterpret_cast<unsigned char* (*)()>(find_peb)()[flags_in_peb] |= is_long_path_aware;
}

}  // namespace

int wmain(int count, wchar_t** wide_words) {
  ::SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
  allow_long_paths();
  // A file or a pipe gets the bytes that it would on Linux.
  ::_setmode(::_fileno(stdin), _O_BINARY);
  ::_setmode(::_fileno(stdout), _O_BINARY);
  ::_setmode(::_fileno(stderr), _O_BINARY);
  std::setvbuf(stderr, nullptr, _IONBF, 0);

  static wchar_t library[longest_path + 16];
  ::GetModuleFileNameW(nullptr, library, longest_path);
  std::wcscpy(std::wcsrchr(library, L'\\') + 1, L"ferry.dll");
  const HMODULE module = ::LoadLibraryExW(library, nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  const DWORD error = ::GetLastError();
  auto* command = reinterpret_cast<void*>(::GetProcAddress(module, "ferry_command"));
  if (command == nullptr) {
    complain(L"ferry: error: ");
    complain(library);
    complain(error == ERROR_SHARING_VIOLATION
                 ? L": another program has locked it; close that program, and try again\n"
             : ::GetFileAttributesW(library) == INVALID_FILE_ATTRIBUTES
                 ? L": is missing; copy the whole of ferry's folder again\n"
                 : L": is damaged, or Windows is older than 10; copy ferry's folder again\n");
    return 2;
  }
  auto** words = static_cast<char**>(std::calloc(count + 1, sizeof(char*)));
  for (int i = 0; i < count; ++i) words[i] = utf8_of(wide_words[i]);
  return reinterpret_cast<decltype(&ferry_command)>(command)(count, words);
}
