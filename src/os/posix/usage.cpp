#include "os/usage.h"

#include <sys/resource.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace ferry {
namespace {

/// Threads that are running or waiting for a core. The caller is one.
int runnable_threads() {
  int count = 0;
  std::error_code ignored;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    std::string status;  // "1234 (name) R ..."
    std::getline(std::ifstream(thread.path() / "stat"), status);
    if (status.compare(status.rfind(')') + 1, 2, " R") == 0) ++count;
  }
  return count;
}

}  // namespace

std::size_t peak_memory_bytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss) * 1024;
}

void wait_until_idle() {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  while (runnable_threads() > 1 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace ferry
