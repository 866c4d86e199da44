#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ferry/options.h"

namespace ferry::serve {

struct Settings {
  std::vector<std::filesystem::path> models;  ///< Each is named by its stem, or its folder.
  Options options;                            ///< Its `largest_batch` is the batcher's too.

  std::string host = "127.0.0.1";
  int port = 8000;                         ///< 0 is any that is free.
  std::string token;                       ///< Empty if none is asked of clients.
  bool may_be_open = false;                ///< Without a token, beyond loopback.
  std::vector<std::string> allowed_hosts;  ///< On loopback, as a request's Host or Origin.
  std::size_t memory = 0;  ///< For the requests under way, in bytes. 0 is half of what is free.
  int queue = 128;         ///< The requests that each model accepts at once.
  double timeout_seconds = 30;

  /// Run with a changed model's path appended, before reloading it. It must exit with 0.
  std::vector<std::string> trial_command;
};

}  // namespace ferry::serve
