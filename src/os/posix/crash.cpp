#include "os/crash.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <span>
#include <string_view>

#include "os/crash_words.h"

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

/// The owner of the innermost frame on this thread that is ferry's or ONNX Runtime's, so that a
/// crash in memcpy or CUDA is blamed on its caller.
Culprit find_culprit() {
  std::array<void*, 64> frames{};
  const int count = ::backtrace(frames.data(), frames.size());
  bool is_in_handler = true;
  for (void* frame : std::span(frames).first(count)) {
    Dl_info info{};
    std::string_view file = ::dladdr(frame, &info) != 0 ? info.dli_fname : "";
    file.remove_prefix(file.rfind('/') + 1);
    is_in_handler = is_in_handler && file.starts_with("libferry_runtime");
    if (is_in_handler) continue;
    if (file.starts_with("libferry_cpu")) return Culprit::kernels;
    if (file.starts_with("libferry_")) return Culprit::ferry;
    if (file.starts_with("libonnxruntime")) break;
  }
  return Culprit::onnxruntime;
}

void on_crash(int signal) {
  const Crash& crash = *std::ranges::find(crashes, signal, &Crash::signal);
  // The crash of a fork is for its parent to report.
  if (::getpid() == program) {
    while (is_explained.test_and_set()) ::pause();
    const Culprit culprit = calls == 0 ? Culprit::ferry : find_culprit();
    for (const std::string_view text : crash_words(culprit, crash.name)) {
      [[maybe_unused]] const ssize_t count = ::write(STDERR_FILENO, text.data(), text.size());
    }
    if (culprit == Culprit::onnxruntime) ::_exit(1);
  }
  // Our own crash ends as any does, with its core file.
  ::sigaction(signal, &crash.before, nullptr);
  ::raise(signal);
}

}  // namespace

void explain_model_crashes() {
  program = ::getpid();
  void* frame = nullptr;
  ::backtrace(&frame, 1);  // Its first call loads a library, which a handler must not.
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
