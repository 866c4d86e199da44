#include "os/service.h"

#include <malloc.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>

namespace ferry {
namespace {

sem_t stop_signals;
struct sigaction on_second_term, on_second_interrupt;

}  // namespace

void catch_stop_signals() {
  ::sem_init(&stop_signals, 0, 0);
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    ::sigaction(signal, signal == SIGTERM ? &on_second_term : &on_second_interrupt, nullptr);
    ::sem_post(&stop_signals);
  };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, &on_second_term);
  ::sigaction(SIGINT, &action, &on_second_interrupt);
  // A shell starts a job in the background with Ctrl-C ignored.
  if (on_second_interrupt.sa_handler == SIG_IGN) on_second_interrupt = on_second_term;
}

void wait_for_stop_signal() {
  while (::sem_wait(&stop_signals) != 0 && errno == EINTR) {
  }
}

FileStamp stamp_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // Unlike the time of the last write, that of the last change cannot be set back by `cp -p`.
  return {status.st_dev, status.st_ino, status.st_size,
          status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec};
}

std::size_t resident_memory_bytes() {
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

#ifdef __GLIBC__
void limit_heaps(int count) { ::mallopt(M_ARENA_MAX, count); }
void return_free_memory() { ::malloc_trim(0); }
#else
// The other allocators need neither.
void limit_heaps(int /*count*/) {}
void return_free_memory() {}
#endif

}  // namespace ferry
