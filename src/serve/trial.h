// A replacement is first loaded in another process, so that one which crashes ONNX Runtime, or
// never ends its run, costs only that process.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "os/process.h"

namespace ferry::serve {

/// Runs the command and waits for it. Stops it early once `is_needless` returns true.
ChildProcess::Ending run_trial(const std::vector<std::string>& command,
                               const std::function<bool()>& is_needless);

/// Called in the child. Makes it exit when run_trial() gives up or the server dies.
void exit_with_parent();

}  // namespace ferry::serve
