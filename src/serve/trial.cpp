#include "serve/trial.h"

#include <chrono>
#include <cstdlib>
#include <future>
#include <thread>

#include "os/socket.h"

namespace ferry::serve {

using namespace std::chrono_literals;

ChildProcess::Ending run_trial(const std::vector<std::string>& command,
                               const std::function<bool()>& is_needless) {
  ChildProcess trial(command);
  auto ending = std::async(std::launch::async, [&] { return trial.wait(); });
  while (ending.wait_for(100ms) != std::future_status::ready) {
    if (is_needless()) {
      trial.write_line("stop");
      break;
    }
  }
  return ending.get();
}

void exit_with_parent() {
  std::thread([] {
    const Socket server(ChildProcess::channel_in_child);
    while (!server.wait_for_data(std::chrono::steady_clock::now() + 1h)) {
    }
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

}  // namespace ferry::serve
