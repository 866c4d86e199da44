#include "os/shared_library.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "os/binary.h"
#include "os/windows/win32.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

/// What it needs comes from its own folder, the program's or Windows', and never from PATH or the
/// working folder. No dialog box is shown.
HMODULE load(const std::wstring& library, DWORD flags = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR) {
  DWORD mode = 0;
  ::SetThreadErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, &mode);
  const HMODULE module =
      ::LoadLibraryExW(library.c_str(), nullptr, flags | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const DWORD error = ::GetLastError();
  ::SetThreadErrorMode(mode, nullptr);
  ::SetLastError(error);
  return module;
}

/// Windows does not say which DLL it missed.
std::string explain(DWORD error, const Binary& binary, const fs::path& folder) {
  std::vector<std::string> missing;
  for (const std::string& name : binary.libraries) {
    if (!load(win32::long_form(folder / name)) && !load(win32::wide(name), 0))
      missing.push_back(name);
  }
  const std::string install =
      fmt::format("Visual C++'s runtime with `{}`", install_visual_cpp_runtime);
  if (missing.empty()) {
    // An old msvcp140.dll lacks functions, or crashes the library as it starts.
    const bool may_be_old = (error == ERROR_PROC_NOT_FOUND || error == ERROR_DLL_INIT_FAILED) &&
                            std::ranges::any_of(binary.libraries, is_visual_cpp_runtime);
    return win32::error_of(error).message() + (may_be_old ? "; update " + install : "");
  }
  return fmt::format("it needs {}, which {} missing; {}", fmt::join(missing, ", "),
                     missing.size() == 1 ? "is" : "are",
                     std::ranges::any_of(missing, is_visual_cpp_runtime)
                         ? "install " + install
                         : "copy what is missing into " + folder.string());
}

}  // namespace

void* load_library(const fs::path& library) {
  const fs::path path = win32::full_path(library);
  if (const HMODULE module = load(win32::long_form(path))) return module;
  const DWORD error = ::GetLastError();
  if (!win32::look_at(path)) refuse("{}: cannot be loaded: it is missing", path.string());
  const std::optional<Binary> binary = read_binary(path);
  if (!binary) refuse("{}: cannot be loaded: it is not a DLL", path.string());
  check_suits_this_machine(*binary, path);
  refuse("{}: cannot be loaded: {}", path.string(), explain(error, *binary, path.parent_path()));
}

// None of those that ferry loads here prints.
void load_talkative_library(const std::filesystem::path& library) { load_library(library); }

void* load_symbol(const fs::path& library, const char* name) {
  return reinterpret_cast<void*>(
      ::GetProcAddress(static_cast<HMODULE>(load_library(library)), name));
}

fs::path loaded_library(const std::string& soname) {
  const HMODULE module = ::GetModuleHandleW(win32::wide(soname).c_str());
  return module == nullptr ? L"" : win32::file_of(module);
}

}  // namespace ferry
