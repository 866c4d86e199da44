#include "base/swap.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <memory>

#include "base/error.h"

namespace ferry {

namespace fs = std::filesystem;

bool exchange_folders(const fs::path& first, const fs::path& second) {
  return ::renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}

bool is_writable(const fs::path& folder) { return ::access(folder.c_str(), W_OK | X_OK) == 0; }

fs::path make_hidden_folder(const fs::path& parent) {
  for (int serial = 0;; ++serial) {
    fs::path path = parent / fmt::format(".ferry-{}-{}.folder", ::getpid(), serial);
    std::error_code error;
    if (fs::create_directory(path, error)) return path;
    if (error && error != std::errc::file_exists) {
      refuse("{}: cannot be written: {}", parent.string(), error.message());
    }
  }
}

void without_interruption(const std::function<void()>& action) {
  sigset_t held;
  sigset_t before;
  sigemptyset(&held);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&held, number);
  ::pthread_sigmask(SIG_BLOCK, &held, &before);
  const auto restore = [](const sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<const sigset_t, decltype(restore)> restorer(&before, restore);
  action();
}

}  // namespace ferry
