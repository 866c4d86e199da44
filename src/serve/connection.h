#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "os/socket.h"

namespace ferry::serve {

/// One client. The timeout is for a whole request, and for a whole reply: if it were for each read,
/// a client that sends a byte now and then would stay for ever.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(int descriptor, Clock::duration timeout) : socket_(descriptor), timeout_(timeout) {}

  int descriptor() const { return socket_.descriptor(); }
  bool has_unread_bytes() const { return !unread_.empty(); }
  bool is_late() const { return Clock::now() >= read_until_; }

  /// False if none begins within the timeout, or before `must_leave` says so.
  bool wait_for_request(const std::function<bool()>& must_leave);

  /// As a Socket's.
  std::ptrdiff_t read(std::span<char> destination);
  std::ptrdiff_t write(std::string_view bytes);

  /// The next `size` bytes are a body.
  void expect_body(std::size_t size) { body_left_ = size; }
  std::size_t body_left() const { return body_left_; }
  /// Gives the number of bytes read, which is 0 if the client has gone or is late.
  std::size_t read_body(std::span<char> destination);
  /// Discards what is left of it. False if that never comes.
  bool skip_body();

  /// Between a request and its reply: whether nobody is left to read that.
  bool has_gone();

  void finish() const;

 private:
  Socket socket_;
  Clock::duration timeout_;
  Deadline read_until_;
  Deadline write_until_;
  bool is_writing_ = false;
  bool has_sent_first_byte_ = false;
  std::size_t body_left_ = 0;
  std::array<char, 4096> buffer_{};
  std::string_view unread_;
};

}  // namespace ferry::serve
