#include "os/platform.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <climits>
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

int allowed_cpus() {
  std::array<cpu_set_t, 8> mask{};  // One set holds 1,024 CPUs.
  return ::sched_getaffinity(0, sizeof mask, mask.data()) == 0
             ? CPU_COUNT_S(sizeof mask, mask.data())
             : INT_MAX;
}

int process_id() { return ::getpid(); }

void settle_worker(int /*number*/) {}

}  // namespace ferry
