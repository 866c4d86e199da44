#include "os/process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "base/error.h"

namespace ferry {
namespace {

constexpr int child_channel = 3;

// Returns an error number, as posix_spawn does.
int spawn(std::vector<std::string>& arguments, int channel, pid_t& id) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  if (const int error = ::posix_spawn_file_actions_init(&actions)) return error;
  // Before glibc 2.29, copying a descriptor onto itself leaves it close-on-exec: go by a spare one.
  const int spare = channel + child_channel + 1;
  int error = ::posix_spawn_file_actions_adddup2(&actions, channel, spare);
  if (error == 0) error = ::posix_spawn_file_actions_adddup2(&actions, spare, child_channel);
  if (error == 0) error = ::posix_spawn_file_actions_addclose(&actions, spare);
  if (error == 0) {
    error = ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  }
  if (error == 0) {
    error = ::posix_spawnp(&id, pointers[0], &actions, nullptr, pointers.data(), environ);
  }
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> arguments) {
  // A socket and not a pipe, because writing to it need not raise SIGPIPE.
  std::array<int, 2> ends{};
  int error = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno;
  if (error == 0) {
    error = spawn(arguments, ends[1], id_);
    ::close(ends[1]);
    if (error != 0) ::close(ends[0]);
  }
  if (error != 0) {
    refuse("{}: cannot be started: {}", arguments[0], std::generic_category().message(error));
  }
  channel_ = ends[0];
  // It removes its own temporary files, and may be writing among ours.
  cleanup_.emplace([id = id_] {
    ::kill(id, SIGTERM);
    ::waitpid(id, nullptr, 0);
  });
}

ChildProcess::~ChildProcess() {
  ::close(channel_);
  if (id_ < 0) return;
  ::kill(id_, SIGTERM);
  wait();
}

void ChildProcess::write_line(std::string_view line) {
  const std::string text = std::string(line) + '\n';
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t count = ::send(channel_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) rest.remove_prefix(count);
  }
}

std::optional<std::string> ChildProcess::read_line() {
  std::size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 16384> block{};
    const ssize_t count = ::recv(channel_, block.data(), block.size(), 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return std::nullopt;
    unread_.append(block.data(), count);
    end = unread_.find('\n', unread_.size() - count);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

ChildProcess::Ending ChildProcess::wait() {
  int status = 0;
  while (id_ >= 0 && ::waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
  id_ = -1;
  cleanup_.reset();
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.exit_status = WEXITSTATUS(status)};
}

std::string describe(const ChildProcess::Ending& ending) {
  switch (ending.signal) {
    case 0: return fmt::format("exited with status {}", ending.exit_status);
    case SIGINT: return "was interrupted";
    case SIGKILL: return "was killed, which often means that memory ran out";
    default:
      return fmt::format("was killed by signal {} ({})", ending.signal, ::strsignal(ending.signal));
  }
}

bool is_executable(const std::string& path) { return ::access(path.c_str(), X_OK) == 0; }

}  // namespace ferry
