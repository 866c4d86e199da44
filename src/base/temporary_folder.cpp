#include "base/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "base/error.h"

namespace ferry {

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "ferry-XXXXXX";
  if (!error && ::mkdtemp(name.data()) == nullptr) error.assign(errno, std::generic_category());
  if (error)
    fail("cannot make a temporary folder: {}; set TMPDIR to a writable one", error.message());
  path_ = std::filesystem::absolute(name);
}

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  std::string name = parent / ".ferry-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    refuse("{}: cannot be written: {}", parent.string(), std::generic_category().message(errno));
  }
  path_ = std::filesystem::absolute(name);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace ferry
