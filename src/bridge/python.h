// The one place where C++ reaches Python. The other end is python/ferry/_bridge.py.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ferry {

/// Runs one of the bridge's tasks in a child Python, and returns its result or throws its Error.
/// Strings may hold any bytes, as file names do.
nlohmann::json call_python(const std::string& task, const nlohmann::json& arguments);

}  // namespace ferry
