#include "base/shared_library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "base/error.h"

namespace ferry {

void* load_symbol(const std::filesystem::path& library, const char* name) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    std::string_view reason = ::dlerror();
    const std::string prefix = library.string() + ": ";
    if (reason.starts_with(prefix)) reason.remove_prefix(prefix.size());
    refuse("{}: cannot be loaded: {}", library.string(), reason);
  }
  return ::dlsym(handle, name);
}

void set_default_variable(const char* name, const char* value) {
  ::setenv(name, value, /*overwrite=*/0);
}

}  // namespace ferry
