#include "os/paths.h"

#include "os/windows/win32.h"
// After Windows' own header.
#include <sddl.h>

#include <random>

namespace ferry {

namespace fs = std::filesystem;
using namespace win32;

fs::path absolute_path(const fs::path& path) { return full_path(path); }

fs::path real_path(const fs::path& path, std::error_code& error) {
  const Handle file = look_at(path);
  error = file ? std::error_code() : last_error();
  if (error) return {};
  const std::wstring real = text_from([&](wchar_t* text, DWORD size) {
    return ::GetFinalPathNameByHandleW(file.get(), text, size, VOLUME_NAME_DOS);
  });
  if (real.empty()) return full_path(path);  // Some RAM disks cannot say.
  constexpr std::wstring_view share = LR"(\\?\UNC\)", drive = LR"(\\?\)";
  return real.starts_with(share) ? LR"(\\)" + real.substr(share.size()) : real.substr(drive.size());
}

fs::path resolved_path(const fs::path& path, std::error_code& error) {
  const fs::path whole = absolute_path(path);
  fs::path real = real_path(whole, error);
  if (error != std::errc::no_such_file_or_directory || !whole.has_relative_path()) return real;
  real = resolved_path(whole.parent_path(), error);
  return error ? fs::path() : real / whole.filename();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): on Linux it is changed.
fs::path end_of_links(fs::path path) {
  const DWORD attributes = ::GetFileAttributesW(long_form(path).c_str());
  const bool is_link =
      attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
  return is_link ? real_path(path) : path;
}

fs::path long_form(const fs::path& path) { return win32::long_form(path.native()); }

fs::path plain_form(const fs::path& path) {
  const auto is_plain = [](const fs::path& text) {
    BOOL is_lost = FALSE;
    if (::GetACP() != CP_UTF8)
      ::WideCharToMultiByte(CP_ACP, WC_NO_BEST_FIT_CHARS, text.c_str(), -1, nullptr, 0, nullptr,
                            &is_lost);
    return !is_lost;
  };
  const auto shortened = [](const fs::path& whole) -> fs::path {
    const std::wstring name = text_from(
        [&](wchar_t* text, DWORD size) { return ::GetShortPathNameW(whole.c_str(), text, size); });
    return name.empty() ? whole.native() : name;
  };
  const fs::path whole = long_form(absolute_path(path));
  if (is_plain(whole)) return long_form(path);
  // Others may know a library by its own name, so that is kept if it can be.
  return is_plain(whole.filename()) ? shortened(whole.parent_path()) / whole.filename()
                                    : shortened(whole);
}

bool is_writable(const fs::path& folder) {
  return open(folder, FILE_ADD_FILE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS) != nullptr ||
         ::GetLastError() != ERROR_ACCESS_DENIED;
}

fs::path make_private_folder(const fs::path& start, std::error_code& error) {
  // What is renamed out of it keeps its permissions, so beside an output it inherits the usual
  // ones.
  const bool is_beside_output = start.filename().native().starts_with(L'.');
  SECURITY_ATTRIBUTES security{sizeof security};
  if (!is_beside_output) {
    constexpr auto* owner_and_system = L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;OW)";
    ::ConvertStringSecurityDescriptorToSecurityDescriptorW(owner_and_system, SDDL_REVISION_1,
                                                           &security.lpSecurityDescriptor, nullptr);
  }
  const std::unique_ptr<void, decltype(&::LocalFree)> owner(security.lpSecurityDescriptor,
                                                            ::LocalFree);
  while (true) {
    fs::path folder = full_path(start) + std::to_wstring(std::random_device()());
    if (::CreateDirectoryW(long_form(folder).c_str(), &security)) return folder;
    if (::GetLastError() == ERROR_ALREADY_EXISTS) continue;
    error = last_error();
    return {};
  }
}

void copy_permissions(const fs::path& from, const fs::path& to) {
  std::string permissions = own_permissions(from);
  if (!permissions.empty())
    ::SetFileSecurityW(long_form(to).c_str(), DACL_SECURITY_INFORMATION, permissions.data());
}

bool exchange_folders(const fs::path& /*one*/, const fs::path& /*other*/) { return false; }

fs::path own_library() {
  static const char mark = 0;
  return real_path(file_of(module_holding(&mark)));
}

fs::path own_program() { return file_of(nullptr); }

}  // namespace ferry
