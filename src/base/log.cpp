#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <string>

#include "base/text.h"

namespace ferry::log {
namespace {

std::atomic<bool> verbose_output = false;

void write(std::string_view prefix, std::string_view message) {
  const std::string line = std::string(prefix) + printable(message, /*keep_lines=*/true) + '\n';
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace

void set_verbose(bool verbose) { verbose_output = verbose; }
bool is_verbose() { return verbose_output; }

void error(std::string_view message) { write("ferry: error: ", message); }
void warning(std::string_view message) { write("ferry: warning: ", message); }
void note(std::string_view message) { write("ferry: ", message); }

void detail(std::string_view message) {
  if (is_verbose()) note(message);
}

}  // namespace ferry::log
