// Which Python the bridge starts, and where ferry's own Python package is.
#pragma once

#include <filesystem>
#include <string>

namespace ferry {

/// FERRY_PYTHON, else the Python that has loaded this library, else the one that ferry was built
/// with, else python3 on PATH.
std::string python_interpreter();

/// Called once by the Python module, as it is imported.
void set_host_python(const std::filesystem::path& interpreter);

/// The folder of the package's `__init__.py`.
std::filesystem::path python_package();

}  // namespace ferry
