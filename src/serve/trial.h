// A replacement is first loaded in another process, so that one which crashes ONNX Runtime, or
// never ends its run, costs only that process.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "os/process.h"

namespace ferry::serve {

/// Runs the command to its end, which comes early once `is_needless` says so.
ChildProcess::Ending run_trial(const std::vector<std::string>& command,
                               const std::function<bool()>& is_needless);

/// For that command. From now on its process ends when run_trial() gives up, or the server has
/// gone.
void obey_server();

}  // namespace ferry::serve
