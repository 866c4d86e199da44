#include "os/shared_library.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <cstdio>
#include <memory>

#include "base/error.h"
#include "os/binary.h"

namespace ferry {
namespace {

/// dlopen reports a library for another CPU as missing, and crashes on a truncated one.
void check_file(const std::filesystem::path& library) {
  std::error_code ignored;
  if (!library.has_parent_path() || !is_regular_file(library, ignored)) return;
  if (const auto binary = read_binary(library)) check_suits_this_machine(*binary, library);
}

}  // namespace

void* load_library(const std::filesystem::path& library) {
  check_file(library);
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    std::string_view reason = ::dlerror();
    const std::string prefix = library.string() + ": ";
    if (reason.starts_with(prefix)) reason.remove_prefix(prefix.size());
    refuse("{}: cannot be loaded: {}", library.string(), reason);
  }
  return handle;
}

void load_talkative_library(const std::filesystem::path& library) {
  std::fflush(stdout);
  const int results = ::dup(STDOUT_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto restore = [&](void*) {
    std::fflush(stdout);
    ::dup2(results, STDOUT_FILENO);
    ::close(results);
  };
  const std::shared_ptr<void> at_end(nullptr, restore);
  load_library(library);
}

void* load_symbol(const std::filesystem::path& library, const char* name) {
  return ::dlsym(load_library(library), name);
}

std::filesystem::path loaded_library(const std::string& soname) {
  std::filesystem::path path;
  // With RTLD_NOLOAD, dlopen would still search the disk for the name.
  const auto visit = [&](const dl_phdr_info& library) {
    const std::filesystem::path file = library.dlpi_name;
    if (file.filename() == soname) path = file;
  };
  const auto call = [](dl_phdr_info* library, std::size_t, void* visitor) {
    (*static_cast<decltype(&visit)>(visitor))(*library);
    return 0;
  };
  ::dl_iterate_phdr(call, const_cast<void*>(static_cast<const void*>(&visit)));
  return path;
}

}  // namespace ferry
