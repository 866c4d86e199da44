#include "os/temporary_folder.h"

#include <system_error>

#include "base/error.h"
#include "os/output.h"
#include "os/paths.h"
#include "os/platform.h"

namespace ferry {

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (!error) error = make(parent / "ferry-");
  if (error) {
    run_out("cannot make a temporary folder: {}; set {} to a writable one", error.message(),
            temporary_folder_variable());
  }
}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  if (const std::error_code error = make(parent / ".ferry-")) fail_to_write(parent, error);
}

TemporaryFolder::~TemporaryFolder() { remove_folder(path_); }

std::error_code TemporaryFolder::make(const std::filesystem::path& start) {
  std::error_code error;
  without_interruption([&] {
    path_ = make_private_folder(start, error);
    if (!error) cleanup_.emplace([this] { remove_folder(path_); });
  });
  return error;
}

}  // namespace ferry
