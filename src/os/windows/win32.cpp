#include "os/windows/win32.h"

namespace ferry::win32 {
namespace {

/// Unlike std::system_category, it gives UTF-8 whatever the code page.
class Category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "windows"; }

  std::error_condition default_error_condition(int code) const noexcept override {
    if (code == WSAEADDRINUSE) return std::errc::address_in_use;
    return {code, *this};
  }

  std::string message(int code) const override {
    // The C runtime has no words for a socket's errors.
    if (code == WSAEADDRINUSE) return "Address already in use";
    if (code == ERROR_SHARING_VIOLATION || code == ERROR_LOCK_VIOLATION ||
        code == ERROR_USER_MAPPED_FILE) {
      return "another program has locked it; close that program, and try again";
    }
    std::wstring text(512, L'\0');
    text.resize(::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                 nullptr, code, 0, text.data(), text.size(), nullptr));
    text.erase(text.find_last_not_of(L". \r\n") + 1);
    return narrow(text) + " (error " + std::to_string(code) + ")";
  }
};

}  // namespace

std::wstring wide(std::string_view utf8) {
  std::wstring text(utf8.size(), L'\0');
  text.resize(
      ::MultiByteToWideChar(CP_UTF8, 0, utf8.data(), utf8.size(), text.data(), text.size()));
  return text;
}

std::string narrow(std::wstring_view text) {
  std::string utf8(3 * text.size(), '\0');
  utf8.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), text.size(), utf8.data(), utf8.size(),
                                    nullptr, nullptr));
  return utf8;
}

std::error_code error_of(DWORD code) {
  using enum std::errc;
  static const Category category;
  switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return make_error_code(no_such_file_or_directory);
    case ERROR_ACCESS_DENIED: return make_error_code(permission_denied);
    case ERROR_ALREADY_EXISTS:
    case ERROR_FILE_EXISTS: return make_error_code(file_exists);
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return make_error_code(no_space_on_device);
    default: return {static_cast<int>(code), category};
  }
}

std::wstring full_path(const std::wstring& path) {
  return text_from([&](wchar_t* text, DWORD size) {
    return ::GetFullPathNameW(path.c_str(), size, text, nullptr);
  });
}

std::wstring long_form(const std::wstring& path) {
  constexpr std::size_t longest_folder = MAX_PATH - 12;
  const std::wstring full = full_path(path);
  if (full.size() < longest_folder || full.starts_with(LR"(\\?\)")) return path;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

Handle open(const std::wstring& path, DWORD access, DWORD disposition, DWORD flags,
            SECURITY_ATTRIBUTES* security) {
  return own(::CreateFileW(long_form(path).c_str(), access,
                           FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, security,
                           disposition, flags, nullptr));
}

std::wstring file_of(HMODULE module) {
  return text_from(
      [&](wchar_t* text, DWORD size) { return ::GetModuleFileNameW(module, text, size); });
}

HMODULE module_holding(const void* address) {
  HMODULE module = nullptr;
  ::GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      static_cast<const wchar_t*>(address), &module);
  return module;
}

std::string own_permissions(const std::wstring& path) {
  const std::wstring name = long_form(path);
  DWORD size = 0;
  ::GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::string descriptor(size, '\0');
  BOOL is_present = 0, is_default = 0;
  ACL* list = nullptr;
  if (size == 0 ||
      !::GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, descriptor.data(), size,
                          &size) ||
      !::GetSecurityDescriptorDacl(descriptor.data(), &is_present, &list, &is_default)) {
    return {};
  }
  for (DWORD i = 0; list != nullptr && i < list->AceCount; ++i) {
    void* entry = nullptr;
    if (::GetAce(list, i, &entry) &&
        (static_cast<ACE_HEADER*>(entry)->AceFlags & INHERITED_ACE) == 0)
      return descriptor;
  }
  return {};
}

}  // namespace ferry::win32
