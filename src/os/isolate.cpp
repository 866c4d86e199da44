#include "os/isolate.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/log.h"

namespace ferry {
namespace {

/// In memory that both processes share. The result follows it.
struct Verdict {
  bool has_result = false;
  Error::Kind kind = Error::Kind::failed;
  std::array<char, 4096> message{};
};

[[noreturn]] void work_as_child(const std::function<void(void*)>& fill, Verdict* verdict) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    fill(verdict + 1);
    verdict->has_result = true;
  } catch (const std::exception& exception) {
    if (const auto* error = dynamic_cast<const Error*>(&exception)) verdict->kind = error->kind();
    std::string_view(exception.what()).copy(verdict->message.data(), verdict->message.size() - 1);
  }
  ::_exit(0);  // The parent's buffers and exit handlers are the parent's to run.
}

[[noreturn]] void fail_to_start() {
  fail("cannot start a process: {}", std::generic_category().message(errno));
}

}  // namespace

void run_in_fork(const std::function<void(void*)>& fill, void* result, std::size_t size) {
  const std::size_t length = sizeof(Verdict) + size;
  void* shared = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) fail_to_start();
  const std::shared_ptr<Verdict> verdict(new (shared) Verdict,
                                         [length](void* memory) { ::munmap(memory, length); });
  const pid_t child = ::fork();
  if (child < 0) fail_to_start();
  if (child == 0) work_as_child(fill, verdict.get());
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) continue;

  if (verdict->message[0] != 0) throw Error(verdict->message.data(), verdict->kind);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) fail("the process that tried it hung");
  if (!verdict->has_result) {
    fail("the process that tried it ended early: {}",
         WIFSIGNALED(status) ? ::strsignal(WTERMSIG(status)) : "it exited");
  }
  std::memcpy(result, verdict.get() + 1, size);
}

std::vector<std::string> run_isolated_for_words(
    const std::function<std::vector<std::string>()>& action) {
  struct Words {
    std::size_t count = 0;
    std::array<char, 1 << 16> text{};  ///< Each ends in a zero.
  };
  const auto packed = std::make_unique<Words>();
  const auto fill = [&](void* destination) {
    auto& words = *new (destination) Words;
    std::size_t used = 0;
    for (const std::string& word : action()) {
      const std::string_view text = word.c_str();
      if (used + text.size() >= words.text.size()) fail("a child process has too much to say");
      used += text.copy(&words.text.at(used), text.size()) + 1;
      ++words.count;
    }
  };
  run_in_fork(fill, packed.get(), sizeof(Words));
  std::vector<std::string> words;
  for (const char* next = packed->text.data(); words.size() < packed->count;) {
    next += words.emplace_back(next).size() + 1;
  }
  return words;
}

void confine_child(unsigned seconds) {
  ::alarm(seconds);
  const rlimit no_core_file{};
  ::setrlimit(RLIMIT_CORE, &no_core_file);
  const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  ::dup2(log::is_verbose() ? STDERR_FILENO : nowhere, STDOUT_FILENO);
  if (!log::is_verbose()) ::dup2(nowhere, STDERR_FILENO);
}

}  // namespace ferry
