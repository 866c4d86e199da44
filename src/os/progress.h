#pragma once

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <string>

namespace ferry {

/// A bar on stderr, drawn once the work has taken a moment. Where stderr is no terminal, long work
/// logs a line now and then instead. One thread may use it at a time.
class Progress {
 public:
  /// `unit` names what is counted, as in "images".
  explicit Progress(std::string unit);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { make_way_for(stderr); }

  /// A step of long work. It is logged if a line is due, or else as a detail.
  static void announce(const std::string& step);

  void update(std::size_t done, std::size_t total);

  /// Call before writing to `stream`. If that is a terminal, the bar goes until the next update.
  void make_way_for(std::FILE* stream);

 private:
  using Clock = std::chrono::steady_clock;

  std::string unit_;
  bool is_enabled_;
  bool is_shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_ + std::chrono::milliseconds(250);
};

}  // namespace ferry
