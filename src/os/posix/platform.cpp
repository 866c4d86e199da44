#include "os/platform.h"

#include <unistd.h>

#include <cstdlib>

namespace ferry {

bool is_windows() { return false; }

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void set_default_variable(const char* name, const char* value) {
  ::setenv(name, value, /*overwrite=*/0);
}

int process_id() { return ::getpid(); }

void settle_worker(int /*number*/) {}

}  // namespace ferry
