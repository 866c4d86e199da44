#include "base/crash.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string_view>

namespace ferry {
namespace {

struct Crash {
  int signal;
  std::string_view name;
  struct sigaction before{};
};

std::array<Crash, 4> crashes = {{{SIGABRT, "it aborted"},
                                 {SIGSEGV, "a segmentation fault"},
                                 {SIGFPE, "an arithmetic fault"},
                                 {SIGILL, "an illegal instruction"}}};

// One count for the process, since the crash may come on a thread of ONNX Runtime's own.
std::atomic<int> calls = 0;
std::atomic_flag is_explained;
pid_t program = 0;

void say(std::string_view text) {
  [[maybe_unused]] const ssize_t count = ::write(STDERR_FILENO, text.data(), text.size());
}

void on_crash(int signal) {
  for (const Crash& crash : crashes) {
    if (crash.signal != signal) continue;
    // The crash of a fork is for its parent to report.
    if (calls == 0 || ::getpid() != program) {
      ::sigaction(signal, &crash.before, nullptr);
      ::raise(signal);
      return;
    }
    while (is_explained.test_and_set()) ::pause();
    say("ferry: error: ONNX Runtime crashed while it loaded or ran the model (");
    say(crash.name);
    say("); try other inputs, another --provider, or another release through FERRY_ORT_LIBRARY\n");
    ::_exit(1);
  }
}

}  // namespace

void explain_model_crashes() {
  program = ::getpid();
  // A stack that has overflowed has no room for the handler.
  static std::array<char, 1 << 16> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_size = spare_stack.size()};
  ::sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK;
  for (Crash& crash : crashes) ::sigaction(crash.signal, &action, &crash.before);
}

ModelCall::ModelCall() { ++calls; }

ModelCall::~ModelCall() { --calls; }

}  // namespace ferry
