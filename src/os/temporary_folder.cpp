#include "os/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "base/error.h"
#include "os/output.h"

namespace ferry {

namespace {

void remove_folder(const std::filesystem::path& folder) {
  // After an interruption, another thread may still be adding files.
  constexpr int most_tries = 8;
  std::error_code error;
  for (int i = 0; i < most_tries && (i == 0 || error); ++i) remove_all(folder, error);
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (!error && !make(parent / "ferry-XXXXXX")) error.assign(errno, std::generic_category());
  if (error) {
    run_out("cannot make a temporary folder: {}; set TMPDIR to a writable one", error.message());
  }
}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  if (!make(parent / ".ferry-XXXXXX")) fail_to_write(parent, {errno, std::generic_category()});
}

TemporaryFolder::~TemporaryFolder() { remove_folder(path_); }

bool TemporaryFolder::make(const std::filesystem::path& pattern) {
  without_interruption([&] {
    std::string name = absolute(pattern);
    if (::mkdtemp(name.data()) == nullptr) return;
    path_ = name;
    cleanup_.emplace([this] { remove_folder(path_); });
  });
  return !path_.empty();
}

}  // namespace ferry
