#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "os/socket.h"

namespace ferry::serve {

/// One client. The timeout is for a whole request, and for a whole reply: with a per-read timeout,
/// a slow client could stay for ever.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(int descriptor, Clock::duration timeout) : socket_(descriptor), timeout_(timeout) {}

  bool is_late() const { return Clock::now() >= read_until_; }

  /// False if none begins within the timeout, or before `must_leave` says so.
  bool wait_for_request(const std::function<bool()>& must_leave);

  /// What has arrived, for a parser.
  std::string_view unread() const { return unread_; }
  void consume(std::size_t count) { unread_.erase(0, count); }
  /// Appends to `unread`. False on disconnect or timeout.
  bool read_more();

  /// Drains `unread`, then reads straight from the socket. Returns 0 on disconnect or timeout.
  std::size_t read(std::span<char> destination);

  /// Writes a whole reply. False on disconnect or timeout.
  bool write(std::string_view head, std::string_view body = {});

  /// Whether the client has disconnected. Call it only between a request and its reply.
  bool has_gone();

  void finish() const;

 private:
  Socket socket_;
  Clock::duration timeout_;
  Deadline read_until_;
  bool has_sent_first_byte_ = false;
  std::string unread_;
};

}  // namespace ferry::serve
