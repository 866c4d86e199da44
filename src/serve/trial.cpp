#include "serve/trial.h"

#include <chrono>
#include <cstdlib>
#include <future>
#include <thread>

namespace ferry::serve {

using namespace std::chrono_literals;

ChildProcess::Ending run_trial(const std::vector<std::string>& command,
                               const std::function<bool()>& is_needless) {
  ChildProcess trial(command);
  auto ending = std::async(std::launch::async, [&] { return trial.wait(); });
  while (ending.wait_for(100ms) != std::future_status::ready) {
    if (is_needless()) {
      trial.channel().write_line("stop");
      break;
    }
  }
  return ending.get();
}

void exit_with_parent() {
  std::thread([] {
    Channel::to_parent().read_line();
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

}  // namespace ferry::serve
