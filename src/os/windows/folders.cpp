// std::filesystem lists folders through these. MinGW's own stop at MAX_PATH.
#include <dirent.h>

#include <cerrno>
#include <string_view>

#include "os/windows/win32.h"

namespace {

struct Listing : _WDIR {
  HANDLE search = INVALID_HANDLE_VALUE;
  WIN32_FIND_DATAW next{};
  bool has_next = false;
};

int errno_for(DWORD error) {
  if (error == ERROR_DIRECTORY) return ENOTDIR;
  const std::error_code known = ferry::win32::error_of(error);
  return known.category() == std::generic_category() ? known.value() : EIO;
}

}  // namespace

extern "C" _WDIR* _wopendir(const wchar_t* folder) {
  auto listing = std::make_unique<Listing>();
  const std::wstring pattern = ferry::win32::long_form(folder + std::wstring(L"\\*"));
  listing->search = ::FindFirstFileExW(*folder == 0 ? folder : pattern.c_str(), FindExInfoBasic,
                                       &listing->next, FindExSearchNameMatch, nullptr, 0);
  listing->has_next = listing->search != INVALID_HANDLE_VALUE;
  // An empty drive has not even a dot.
  if (listing->has_next || ::GetLastError() == ERROR_FILE_NOT_FOUND) return listing.release();
  errno = errno_for(::GetLastError());
  return nullptr;
}

extern "C" _wdirent* _wreaddir(_WDIR* folder) {
  auto& listing = static_cast<Listing&>(*folder);
  if (!listing.has_next) {
    if (listing.dd_stat != 0) errno = listing.dd_stat;
    return nullptr;
  }
  _wdirent& entry = listing.dd_dir;
  entry.d_namlen = std::wstring_view(listing.next.cFileName).copy(entry.d_name, MAX_PATH - 1);
  entry.d_name[entry.d_namlen] = 0;
  listing.has_next = ::FindNextFileW(listing.search, &listing.next);
  if (!listing.has_next && ::GetLastError() != ERROR_NO_MORE_FILES) listing.dd_stat = EIO;
  return &entry;
}

extern "C" int _wclosedir(_WDIR* folder) {
  const std::unique_ptr<Listing> listing(static_cast<Listing*>(folder));
  if (listing->search != INVALID_HANDLE_VALUE) ::FindClose(listing->search);
  return 0;
}
