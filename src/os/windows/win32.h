// Windows' own header, and its text, errors and handles in the terms of the rest of ferry.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <memory>
#include <string>
#include <string_view>
#include <system_error>

namespace ferry::win32 {

std::wstring wide(std::string_view utf8);
std::string narrow(std::wstring_view text);

/// As std::errc where there is one, so that a message is the same on every system.
std::error_code error_of(DWORD code);
inline std::error_code last_error() { return error_of(::GetLastError()); }

struct CloseHandle {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, CloseHandle>;

inline Handle own(HANDLE handle) {
  return Handle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

/// The text of a call that fills a buffer, and returns a size that is not less if it is too small.
std::wstring text_from(const auto& fill) {
  std::wstring text(MAX_PATH, L'\0');
  for (DWORD size = 0; (size = fill(text.data(), static_cast<DWORD>(text.size()))) > 0;) {
    if (size < text.size()) return text.substr(0, size);
    text.resize(2 * static_cast<std::size_t>(size));
  }
  return {};
}

std::wstring full_path(const std::wstring& path);

/// The same file, named so that MAX_PATH does not apply in any process.
std::wstring long_form(const std::wstring& path);

/// Others may still read, write, rename and remove it, as on Linux.
Handle open(const std::wstring& path, DWORD access, DWORD disposition = OPEN_EXISTING,
            DWORD flags = 0, SECURITY_ATTRIBUTES* security = nullptr);

/// For asking about a file or a folder, at the end of its links.
inline Handle look_at(const std::wstring& path) {
  return open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

/// Null is the program. The address is of anything in a module.
std::wstring file_of(HMODULE module);
HMODULE module_holding(const void* address);

/// The file's own list of who may use it. Empty if it has only what its folder passes on.
std::string own_permissions(const std::wstring& path);

}  // namespace ferry::win32
