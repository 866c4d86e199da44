#include "base/log.h"

#include <fmt/format.h>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <string>
#include <system_error>

#include "base/text.h"

namespace ferry::log {
namespace {

std::atomic<bool> verbose_output = false;

constexpr int no_level = FERRY_LOG_ERROR + 1;

struct Listener {
  std::recursive_mutex mutex;  // Its function may call ferry.
  ferry_log_function function = nullptr;
  void* context = nullptr;
  std::atomic<int> least_level = no_level;
} listener;

void write(int level, std::string_view prefix, std::string_view message) {
  const std::string text = printable(message, /*keep_lines=*/true);
  if (const std::lock_guard lock(listener.mutex); listener.function != nullptr) {
    if (level >= listener.least_level) listener.function(listener.context, level, text.c_str());
    return;
  }
  try {
    fmt::print(stderr, "{}", fmt::format("{}{}\n", prefix, text));  // In one write.
    std::fflush(stderr);
  } catch (const std::system_error&) {
    return;  // There is nowhere to say so.
  }
}

}  // namespace

void set_verbose(bool verbose) { verbose_output = verbose; }
bool is_verbose() { return verbose_output || listener.least_level <= FERRY_LOG_DETAIL; }

void redirect(ferry_log_function function, void* context, int least_level) {
  const std::lock_guard lock(listener.mutex);
  listener.function = function;
  listener.context = context;
  listener.least_level = function != nullptr ? least_level : no_level;
}

void error(std::string_view message) { write(FERRY_LOG_ERROR, "ferry: error: ", message); }
void warning(std::string_view message) { write(FERRY_LOG_WARNING, "ferry: warning: ", message); }
void note(std::string_view message) { write(FERRY_LOG_NOTE, "ferry: ", message); }

void detail(std::string_view message) {
  if (is_verbose()) write(FERRY_LOG_DETAIL, "ferry: ", message);
}

}  // namespace ferry::log
