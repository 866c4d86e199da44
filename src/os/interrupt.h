// What a command does when it is told to stop: by Ctrl-C, by SIGTERM, or by its terminal closing.
#pragma once

#include <functional>
#include <list>

namespace ferry {

/// From now on, such a signal runs every Cleanup, the newest first, and then ends the process as it
/// would have. Signals belong to a program, so only the command line asks for this.
void clean_up_when_interrupted();

/// What to undo if the process is interrupted while this object lives. It runs on another thread.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> undo);
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup();

 private:
  std::list<std::function<void()>>::iterator entry_;
};

/// An interruption waits until the action is done.
void without_interruption(const std::function<void()>& action);

}  // namespace ferry
