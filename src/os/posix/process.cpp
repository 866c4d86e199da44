#include "os/process.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#define BOOST_POSIX_HAS_VFORK 1  // Boost misses it in a current glibc.
#define BOOST_PROCESS_USE_STD_FS
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/io.hpp>
#include <boost/process/v1/posix.hpp>
#include <boost/process/v1/search_path.hpp>

#include "base/error.h"
#include "os/socket.h"

namespace ferry {
namespace {

namespace bp = boost::process::v1;

constexpr int channel_in_child = 3;

}  // namespace

struct Channel::Ends : Socket {
  using Socket::Socket;
};

Channel Channel::to_parent() { return Channel(std::make_shared<Ends>(channel_in_child)); }

void Channel::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const std::ptrdiff_t count = ends_->write(bytes, Deadline::max());
    if (count < 0) return;
    bytes.remove_prefix(count);
  }
}

std::size_t Channel::read_some(std::span<char> buffer) const {
  return std::max<std::ptrdiff_t>(ends_->read(buffer, Deadline::max()), 0);
}

struct ChildProcess::Child : bp::child {
  using child::child;
};

ChildProcess::ChildProcess(std::vector<std::string> arguments, Output output) {
  const std::string program = arguments.front();
  arguments.erase(arguments.begin());
  const auto refuse_start = [&](const std::error_code& error) {
    refuse("{}: cannot be started: {}", program, error.message());
  };
  // A socket and not a pipe, because writing to it need not raise SIGPIPE.
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    refuse_start({errno, std::generic_category()});
  channel_.emplace(std::make_shared<Channel::Ends>(ends[0]));
  // Copied onto itself, a descriptor would stay close-on-exec.
  const Socket made(ends[1]), theirs(::fcntl(ends[1], F_DUPFD_CLOEXEC, channel_in_child + 1));
  const std::filesystem::path path = program.find('/') == std::string::npos
                                         ? bp::search_path(program)
                                         : std::filesystem::path(program);
  if (path.empty()) refuse_start(std::make_error_code(std::errc::no_such_file_or_directory));
  // fork() would have to copy the page tables of a server that holds gigabytes.
  std::error_code error;
  const auto start = [&](auto... streams) {
    child_ = std::make_unique<Child>(bp::exe = path.string(), bp::args = arguments,
                                     bp::posix::fd.bind(channel_in_child, theirs.descriptor()),
                                     streams..., bp::posix::use_vfork, error);
  };
  if (output == Output::to_stderr) {
    start(bp::std_out > stderr);
  } else {
    const Socket nowhere(::open("/dev/null", O_RDWR | O_CLOEXEC));
    const int printed = (output == Output::nowhere ? nowhere : theirs).descriptor();
    const int errors = output == Output::stdout_to_channel ? STDERR_FILENO : printed;
    start(bp::posix::fd.bind(STDIN_FILENO, nowhere.descriptor()),
          bp::posix::fd.bind(STDOUT_FILENO, printed), bp::posix::fd.bind(STDERR_FILENO, errors));
  }
  if (error) refuse_start(error);
  // It removes its own temporary files, and may be writing among ours.
  cleanup_.emplace([id = child_->id()] {
    ::kill(id, SIGTERM);
    ::waitpid(id, nullptr, 0);
  });
}

ChildProcess::~ChildProcess() {
  channel_.reset();
  if (!cleanup_) return;
  ::kill(child_->id(), SIGTERM);
  wait();
}

ChildProcess::Ending ChildProcess::wait() {
  std::error_code error;
  child_->wait(error);
  // A host that ignores SIGCHLD leaves no status. What the child wrote then tells how it went.
  const int status = error ? 0 : child_->native_exit_code();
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

}  // namespace ferry
