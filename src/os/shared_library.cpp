#include "os/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "base/error.h"
#include "os/elf.h"

namespace ferry {
namespace {

/// dlopen reports a library for another CPU as missing, and crashes on a truncated one.
void check_file(const std::filesystem::path& library) {
  std::error_code ignored;
  if (!library.has_parent_path() || !is_regular_file(library, ignored)) return;
  const std::optional<ElfFile> elf = read_elf(library);
  if (elf && elf->architecture != own_architecture()) {
    refuse("{}: is built for {}, and this machine is {}", library.string(), elf->architecture,
           own_architecture());
  }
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

void* load_symbol(const std::filesystem::path& library, const char* name) {
  return ::dlsym(load_library(library), name);
}

void set_default_variable(const char* name, const char* value) {
  ::setenv(name, value, /*overwrite=*/0);
}

}  // namespace ferry
