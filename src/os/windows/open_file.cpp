#include "os/open_file.h"

#include <algorithm>
#include <vector>

#include "os/windows/win32.h"

namespace ferry {

using namespace win32;

namespace {

constexpr std::size_t most_at_once = 1 << 26;

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(last_error());
}

HANDLE handle_of(std::intptr_t number) { return ::LongToHandle(static_cast<long>(number)); }

std::intptr_t checked(Handle file) {
  check(file != nullptr);
  return reinterpret_cast<std::intptr_t>(file.release());
}

std::intptr_t open_for(const std::wstring& path, OpenFile::Use use) {
  const DWORD attributes =
      is_device(narrow(path)) ? 0 : ::GetFileAttributesW(long_form(path).c_str());
  if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
    throw std::system_error(make_error_code(std::errc::is_a_directory));
  if (use == OpenFile::Use::append) return checked(open(path, FILE_APPEND_DATA, OPEN_ALWAYS));
  if (use == OpenFile::Use::lock) return checked(open(path, GENERIC_READ, OPEN_ALWAYS));
  return checked(open(path, use == OpenFile::Use::read ? GENERIC_READ : GENERIC_WRITE));
}

std::intptr_t create(const std::wstring& path, std::string permissions) {
  SECURITY_ATTRIBUTES security{sizeof security, permissions.empty() ? nullptr : permissions.data()};
  return checked(open(path, GENERIC_WRITE, CREATE_NEW, 0, &security));
}

/// NTFS can do as Linux does: whoever has the old file open keeps it.
bool replace_in_one_step(const std::wstring& from, const std::wstring& to) {
  constexpr auto rename_with_flags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);  // MinGW lacks it.
  const Handle file = open(from, DELETE);
  const std::wstring name = long_form(full_path(to));
  std::vector<std::byte> bytes(sizeof(FILE_RENAME_INFO) + name.size() * sizeof(wchar_t));
  auto& request = *reinterpret_cast<FILE_RENAME_INFO*>(bytes.data());
  request.Flags = FILE_RENAME_FLAG_REPLACE_IF_EXISTS | FILE_RENAME_FLAG_POSIX_SEMANTICS;
  request.FileNameLength = name.size() * sizeof(wchar_t);
  std::ranges::copy(name, +request.FileName);
  return ::SetFileInformationByHandle(file.get(), rename_with_flags, bytes.data(), bytes.size()) ||
         ::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING);
}

/// A file that is open or mapped cannot be replaced elsewhere, but it can be renamed, and it goes
/// once its last user has let go.
DWORD replace_in_two_steps(const std::wstring& from, const std::wstring& to) {
  const std::wstring aside = long_form(from + L".old");
  if (!::MoveFileExW(to.c_str(), aside.c_str(), 0)) return ::GetLastError();
  if (!::MoveFileExW(from.c_str(), to.c_str(), 0)) {
    const DWORD error = ::GetLastError();
    ::MoveFileExW(aside.c_str(), to.c_str(), 0);
    return error;
  }
  ::SetFileAttributesW(aside.c_str(), FILE_ATTRIBUTE_HIDDEN);
  open(aside, DELETE, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE);
  return ERROR_SUCCESS;
}

}  // namespace

OpenFile::OpenFile(const std::string& path, Use use) : handle_(open_for(wide(path), use)) {}

OpenFile::OpenFile(const std::string& path, const std::string& like)
    : handle_(create(wide(path), own_permissions(wide(like)))) {}

OpenFile::~OpenFile() { ::CloseHandle(handle_of(handle_)); }

std::uint64_t OpenFile::size() const {
  LARGE_INTEGER size{};
  if (::GetFileType(handle_of(handle_)) == FILE_TYPE_DISK)
    check(::GetFileSizeEx(handle_of(handle_), &size));
  return size.QuadPart;
}

std::size_t OpenFile::read(std::span<std::uint8_t> buffer) const {
  DWORD count = 0;
  const DWORD size = std::min(buffer.size(), most_at_once);
  check(::ReadFile(handle_of(handle_), buffer.data(), size, &count, nullptr) ||
        ::GetLastError() == ERROR_BROKEN_PIPE);
  return count;
}

void OpenFile::write(std::span<const std::uint8_t> bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    const DWORD size = std::min(bytes.size(), most_at_once);
    check(::WriteFile(handle_of(handle_), bytes.data(), size, &count, nullptr));
  }
}

void OpenFile::flush_to_disk() const { check(::FlushFileBuffers(handle_of(handle_))); }

void OpenFile::lock() const {
  OVERLAPPED start{};
  check(::LockFileEx(handle_of(handle_), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &start));
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  BY_HANDLE_FILE_INFORMATION facts{};
  if (is_device(path) || !::GetFileInformationByHandle(look_at(wide(path)).get(), &facts) ||
      (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    return std::nullopt;
  }
  return FileIdentity(facts.dwVolumeSerialNumber,
                      std::uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow);
}

// By its name, as NUL's or a pipe's, since opening a pipe would use it up.
bool is_device(const std::string& path) {
  const std::wstring full = full_path(wide(path));
  return full.starts_with(LR"(\\.\)") && full.find(L':') == std::wstring::npos;
}

bool is_fault_of_disk(std::error_code error) {
  return error == std::errc::no_space_on_device || error == error_of(ERROR_FILE_TOO_LARGE) ||
         error == error_of(ERROR_IO_DEVICE) || error == error_of(ERROR_CRC);
}

void replace_file(const std::string& from, const std::string& to) {
  const std::wstring source = long_form(wide(from)), target = long_form(wide(to));
  // A virus scanner or an indexer holds a file for a moment.
  constexpr int most_tries = 20;
  for (int tries = 1; !replace_in_one_step(source, target); ++tries) {
    DWORD error = ::GetLastError();
    if (identity_of(to)) error = replace_in_two_steps(source, target);
    if (error == ERROR_SUCCESS) return;
    if (error != ERROR_SHARING_VIOLATION || tries == most_tries)
      throw std::system_error(error_of(error));
    ::Sleep(100);
  }
}

}  // namespace ferry
