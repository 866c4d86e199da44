#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/interrupt.h"
#include "os/socket.h"

namespace ferry {

/// Another program, started without a shell, that exchanges lines of text with us on its file
/// descriptor 3. Whatever it prints goes to our stderr, so our stdout holds results only.
class ChildProcess {
 public:
  static constexpr int channel_in_child = 3;

  struct Ending {
    int exit_status = 0;
    int signal = 0;  ///< The signal that ended it, or 0 if it exited.
  };

  /// `arguments[0]` is a path, or a name to look for on PATH.
  explicit ChildProcess(std::vector<std::string> arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  /// Ends a child that has not been waited for.
  ~ChildProcess();

  /// A child that has gone is noticed by `read_line`, not here.
  void write_line(std::string_view line);
  /// The next whole line, or nothing once the child has closed its end.
  std::optional<std::string> read_line();
  Ending wait();

 private:
  struct Child;

  std::optional<Socket> channel_;
  std::unique_ptr<Child> child_;
  std::string unread_;
  std::optional<Cleanup> cleanup_;
};

/// "exited with status 3", or "was killed by signal 11 (Segmentation fault)".
std::string describe(const ChildProcess::Ending& ending);

}  // namespace ferry
