#include "os/interrupt.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>

#include "os/cleanups.h"

namespace ferry {

using cleanups::registry;

namespace {

constexpr std::array stop_signals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

std::atomic<bool> is_wanted = false;
std::atomic<pid_t> cleaned_process = 0;  // A fork has no copy of the thread that cleans.
std::atomic<int> caught_signal = 0;
sem_t interruptions;

void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  ::kill(::getpid(), signal);
}

/// Removing a folder is not async-signal-safe, so the handler wakes a thread.
void on_stop_signal(int signal) {
  if (cleaned_process != ::getpid()) return die_of(signal);
  // `timeout` signals the process and then its group, so only Ctrl-C again means "at once".
  if (caught_signal.exchange(signal) == SIGINT && signal == SIGINT) return die_of(signal);
  ::sem_post(&interruptions);
}

void clean_up_and_die() {
  while (::sem_wait(&interruptions) != 0) continue;
  registry().undo_all();
  die_of(caught_signal);
}

}  // namespace

void clean_up_when_interrupted() {
  ::sem_init(&interruptions, 0, 0);
  is_wanted = true;
  for (const int signal : stop_signals) {
    if (std::signal(signal, on_stop_signal) == SIG_IGN) std::signal(signal, SIG_IGN);  // nohup
  }
  std::signal(SIGXFSZ, SIG_IGN);  // The write then fails, and its file is removed.
}

Cleanup::Cleanup(std::function<void()> undo) {
  const std::scoped_lock lock(registry().mutex);
  auto& cleanups = registry().cleanups;
  if (is_wanted && cleaned_process != ::getpid()) {
    for (auto& of_parent : cleanups) of_parent = [] {};
    std::thread(clean_up_and_die).detach();
    cleaned_process = ::getpid();
  }
  entry_ = cleanups.insert(cleanups.begin(), std::move(undo));
}

Cleanup::~Cleanup() {
  const std::scoped_lock lock(registry().mutex);
  registry().cleanups.erase(entry_);
}

void without_interruption(const std::function<void()>& action) {
  // The lock holds back our own handling, and the mask that of a program that has none.
  const std::scoped_lock lock(registry().mutex);
  sigset_t held;
  sigset_t before;
  sigemptyset(&held);
  for (const int signal : stop_signals) sigaddset(&held, signal);
  ::pthread_sigmask(SIG_BLOCK, &held, &before);
  const auto restore = [](const sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<const sigset_t, decltype(restore)> restorer(&before, restore);
  action();
}

}  // namespace ferry
