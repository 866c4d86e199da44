#include "bridge/interpreter.h"

#include "base/error.h"
#include "os/file.h"
#include "os/system.h"

namespace ferry {
namespace {

std::string host_python;

}  // namespace

std::string python_interpreter() {
  if (std::string chosen = variable("FERRY_PYTHON"); !chosen.empty()) return chosen;
  if (is_executable(host_python)) return host_python;
  return is_executable(FERRY_BUILD_PYTHON) ? FERRY_BUILD_PYTHON : usual_python();
}

void set_host_python(const std::filesystem::path& interpreter) {
  host_python = interpreter.string();
}

std::filesystem::path python_package() {
  const std::filesystem::path lib = library_folder();
  const std::filesystem::path installed = lib / "ferry" / "python" / "ferry";
  const std::filesystem::path built = lib.parent_path() / "python" / "ferry";
  const std::filesystem::path wheel = lib.parent_path().parent_path();
  for (const std::filesystem::path& folder : {installed, built, wheel}) {
    std::error_code ignored;
    if (std::filesystem::exists(folder / "_bridge.py", ignored)) return folder;
  }
  refuse("{}: ferry's Python package is missing; install ferry again", installed.string());
}

}  // namespace ferry
