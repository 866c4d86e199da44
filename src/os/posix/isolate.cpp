#include "os/isolate.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <malloc.h>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/log.h"

namespace ferry {
namespace {

/// In memory that both processes share.
struct Verdict {
  bool has_result = false;
  Error::Kind kind = Error::Kind::failed;
  std::array<char, 4096> message{};
  std::size_t count = 0;
  std::array<char, 1 << 16> words{};  ///< Each ends in a zero.
};

void confine(unsigned seconds) {
  ::alarm(seconds);
  const rlimit no_core_file{};
  ::setrlimit(RLIMIT_CORE, &no_core_file);
  const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  ::dup2(log::is_verbose() ? STDERR_FILENO : nowhere, STDOUT_FILENO);
  if (!log::is_verbose()) ::dup2(nowhere, STDERR_FILENO);
}

[[noreturn]] void answer(Question::Function function, const Words& arguments, Verdict& verdict) {
  try {
    std::size_t used = 0;
    for (const std::string& word : function(arguments)) {
      const std::string_view text = word.c_str();
      if (used + text.size() >= verdict.words.size()) fail("a child process has too much to say");
      used += text.copy(&verdict.words.at(used), text.size()) + 1;
      ++verdict.count;
    }
    verdict.has_result = true;
  } catch (const std::exception& exception) {
    if (const auto* error = dynamic_cast<const Error*>(&exception)) verdict.kind = error->kind();
    std::string_view(exception.what()).copy(verdict.message.data(), verdict.message.size() - 1);
  }
  ::_exit(0);  // The parent's buffers and exit handlers are the parent's to run.
}

[[noreturn]] void fail_to_start() {
  fail("cannot start a process: {}", std::generic_category().message(errno));
}

}  // namespace

// A fork, since under an emulator a program cannot start itself.
Words Question::ask(const Words& arguments, unsigned seconds) const {
  constexpr std::size_t length = sizeof(Verdict);
  void* shared = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) fail_to_start();
  const std::shared_ptr<Verdict> verdict(new (shared) Verdict,
                                         [](void* memory) { ::munmap(memory, length); });
#ifdef __GLIBC__
  ::malloc_trim(0);  // What was freed but kept would count in the child's peak memory.
#endif
  const pid_t child = ::fork();
  if (child < 0) fail_to_start();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (seconds > 0) confine(seconds);
    answer(function_, arguments, *verdict);
  }
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;

  if (verdict->message[0] != 0) throw Error(verdict->message.data(), verdict->kind);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) throw LostProcess("hung");
  if (!verdict->has_result) {
    throw LostProcess(std::string("ended early: ") +
                      (WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : "it exited"));
  }
  Words words;
  for (const char* next = verdict->words.data(); words.size() < verdict->count;) {
    next += words.emplace_back(next).size() + 1;
  }
  return words;
}

void Question::answer_if_asked(const Words& /*command_line*/) {}

}  // namespace ferry
