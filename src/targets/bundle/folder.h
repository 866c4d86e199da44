#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"
#include "os/output.h"
#include "os/swap.h"

namespace ferry::bundling {

/// Calls `action`, and turns what the standard library throws about a file into an Error.
template <typename Action>
auto with_file_errors(Action action) {
  try {
    return action();
  } catch (const std::filesystem::filesystem_error& error) {
    if (error.code() == std::errc::no_space_on_device) fail_to_write(error.path1(), error.code());
    refuse("{}: {}", error.path1().string(), error.code().message());
  }
}

/// The files in a folder and below it, relative to it, in order.
std::vector<std::string> files_under(const std::filesystem::path& folder);

/// Follows links, and makes the folders on the way.
void copy_contents(const std::filesystem::path& from, const std::filesystem::path& to);

void make_executable(const std::filesystem::path& file);

/// A bundle that is made beside its destination, and takes that place only once it is whole.
class Draft {
 public:
  /// Refuses a destination that holds anything but an earlier bundle, or a protected file.
  Draft(const std::filesystem::path& destination, const OutputWriter& writer);

  const std::filesystem::path& path() const { return staged_.path(); }
  void publish();

 private:
  std::filesystem::path destination_;
  StagedFolder staged_;
};

}  // namespace ferry::bundling
