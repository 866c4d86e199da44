// The one place where C++ reaches Python. The other end is python/ferry/_bridge.py.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "os/process.h"

namespace ferry {

/// Runs one of the bridge's tasks in a child Python, and returns its result or throws its Error.
/// Strings may hold any bytes, as file names do.
nlohmann::json call_python(const std::string& task, const nlohmann::json& arguments);

/// A child Python that stays for more tasks, so that one can use what another has loaded.
class PythonChild {
 public:
  PythonChild();

  nlohmann::json call(const std::string& task, const nlohmann::json& arguments);

 private:
  std::string python_;
  ChildProcess process_;
};

}  // namespace ferry
