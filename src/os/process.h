#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "os/channel.h"
#include "os/interrupt.h"

namespace ferry {

/// Another program, started without a shell. Its end of the channel is its descriptor 3, or on
/// Windows the two handles in FERRY_CHANNEL, to read and to write.
class ChildProcess {
 public:
  /// Where what it prints goes. Never to our stdout, which holds results only.
  enum class Output { to_stderr, to_channel, stdout_to_channel, nowhere };

  struct Ending {
    int exit_status = 0;
    int signal = 0;  ///< The signal or the exception that ended it, or 0 if it exited.
  };

  /// `arguments[0]` is a path, or a name to look for on PATH.
  explicit ChildProcess(std::vector<std::string> arguments, Output output = Output::to_stderr);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Ends a child that has not been waited for.
  ~ChildProcess();

  Channel& channel() { return *channel_; }
  Ending wait();

 private:
  struct Child;

  std::optional<Channel> channel_;
  std::unique_ptr<Child> child_;
  std::optional<Cleanup> cleanup_;
};

/// "exited with status 3", or "was killed by signal 11 (Segmentation fault)".
std::string describe(const ChildProcess::Ending& ending);

}  // namespace ferry
