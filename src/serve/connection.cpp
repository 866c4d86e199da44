#include "serve/connection.h"

#include <algorithm>
#include <array>
#include <utility>

namespace ferry::serve {

using namespace std::chrono_literals;

bool Connection::wait_for_request(const std::function<bool()>& must_leave) {
  const Deadline idle_until = Clock::now() + timeout_;
  while (unread_.empty() && !socket_.wait_for_data(Clock::now() + 100ms)) {
    if (must_leave() || Clock::now() >= idle_until) return false;
  }
  read_until_ = Clock::now() + timeout_;
  return !unread_.empty() || read_more();  // The end of the stream wakes the wait too.
}

bool Connection::read_more() {
  std::array<char, 16384> block;
  const std::ptrdiff_t count = socket_.read(block, read_until_);
  if (count > 0) unread_.append(block.data(), count);
  return count > 0;
}

std::size_t Connection::read(std::span<char> destination) {
  if (unread_.empty()) return std::max<std::ptrdiff_t>(socket_.read(destination, read_until_), 0);
  const std::size_t count = unread_.copy(destination.data(), destination.size());
  consume(count);
  return count;
}

bool Connection::write(std::string_view head, std::string_view body) {
  // One segment for a small reply saves a system call on each side.
  if (!body.empty() && body.size() <= 16384) return write(std::string(head).append(body));
  const Deadline deadline = Clock::now() + timeout_;
  if (std::exchange(has_sent_first_byte_, false)) head.remove_prefix(1);
  for (std::string_view rest : {head, body}) {
    while (!rest.empty()) {
      const std::ptrdiff_t count = socket_.write(rest, deadline);
      if (count < 0) return false;
      rest.remove_prefix(count);
    }
  }
  return true;
}

bool Connection::has_gone() {
  // Some clients half-close and then wait. Every reply starts with "HTTP", so send the "H" early: a
  // client that has really gone answers with a TCP reset.
  const Socket::Peer peer = socket_.peer();
  if (peer != Socket::Peer::finished || has_sent_first_byte_) return peer == Socket::Peer::gone;
  has_sent_first_byte_ = socket_.write("H", Clock::now() + 1ms) == 1;
  return socket_.peer() == Socket::Peer::gone;
}

void Connection::finish() const { socket_.finish(Clock::now() + 1s); }

}  // namespace ferry::serve
