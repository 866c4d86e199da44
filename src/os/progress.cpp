#include "os/progress.h"

#include <fmt/format.h>
#include <utility>

#include "base/log.h"
#include "os/platform.h"
#include "os/terminal.h"

namespace ferry {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

bool can_draw() { return is_terminal(stderr) && !log::is_verbose() && variable("TERM") != "dumb"; }

/// Whether work has gone on, in one stage or in several, for long enough without a line.
bool is_line_due() {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point last_call, silent_since;
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(last_call, now) > 1min || silent_since == Clock::time_point())
    silent_since = now;
  if (now - silent_since < 10s) return false;
  silent_since = now;
  return true;
}

}  // namespace

Progress::Progress(std::string unit) : unit_(std::move(unit)), is_enabled_(can_draw()) {}

void Progress::announce(const std::string& step) {
  is_line_due() ? log::note(step) : log::detail(step);
}

void Progress::update(std::size_t done, std::size_t total) {
  if (done == 0 || done >= total) return;
  if (!is_enabled_ && is_line_due()) log::note(fmt::format("{} of {} {}", done, total, unit_));
  const Clock::time_point now = Clock::now();
  if (!is_enabled_ || now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(100);

  constexpr std::size_t width = 24;
  const double rate = done / std::chrono::duration<double>(now - start_).count();
  const auto left = static_cast<long>((total - done) / rate + 1);
  std::string line = fmt::format("[{:<{}}] {}/{} {}, {:.1f} a second, {}:{:02} left",
                                 std::string(width * done / total, '#'), width, done, total, unit_,
                                 rate, left / 60, left % 60);
  const std::size_t columns = terminal_width() > 0 ? terminal_width() : 80;
  line.resize(std::min(line.size(), columns - 1));  // A wrapped line cannot be erased.
  std::fputs((erase_line + line).c_str(), stderr);
  is_shown_ = true;
}

void Progress::make_way_for(std::FILE* stream) {
  if (!is_shown_ || !is_terminal(stream)) return;
  std::fputs(erase_line, stderr);
  is_shown_ = false;
  next_drawing_ = Clock::now();
}

}  // namespace ferry
