#include "serve/connection.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace ferry::serve {

using namespace std::chrono_literals;

bool Connection::wait_for_request(const std::function<bool()>& must_leave) {
  const Deadline idle_until = Clock::now() + timeout_;
  while (unread_.empty() && !socket_.wait_for_data(Clock::now() + 100ms)) {
    if (must_leave() || Clock::now() >= idle_until) return false;
  }
  read_until_ = Clock::now() + timeout_;
  return true;
}

std::ptrdiff_t Connection::read(std::span<char> destination) {
  is_writing_ = false;
  if (unread_.empty()) {
    if (destination.size() >= buffer_.size()) return socket_.read(destination, read_until_);
    const std::ptrdiff_t count = socket_.read(buffer_, read_until_);
    if (count <= 0) return count;
    unread_ = {buffer_.data(), static_cast<std::size_t>(count)};
  }
  const std::size_t count = unread_.copy(destination.data(), destination.size());
  unread_.remove_prefix(count);
  return static_cast<std::ptrdiff_t>(count);
}

std::ptrdiff_t Connection::write(std::string_view bytes) {
  if (!std::exchange(is_writing_, true)) write_until_ = Clock::now() + timeout_;
  if (!bytes.empty() && std::exchange(has_sent_first_byte_, false)) return 1;
  return socket_.write(bytes, write_until_);
}

bool Connection::has_gone() {
  // Some clients close their side and then wait. Every reply starts with "HTTP", and the first
  // byte of that tells them from one that has left, which answers it with a reset.
  const Socket::Peer peer = socket_.peer();
  if (peer != Socket::Peer::finished || has_sent_first_byte_) return peer == Socket::Peer::gone;
  has_sent_first_byte_ = socket_.write("H", Clock::now() + 1ms) == 1;
  return socket_.peer() == Socket::Peer::gone;
}

std::size_t Connection::read_body(std::span<char> destination) {
  const std::size_t count = std::max<std::ptrdiff_t>(
      read(destination.first(std::min(destination.size(), body_left_))), 0);
  body_left_ -= count;
  return count;
}

bool Connection::skip_body() {
  if (body_left_ == 0) return true;
  const auto discarded = std::make_unique_for_overwrite<std::array<char, 65536>>();
  while (body_left_ > 0) {
    if (read_body(*discarded) == 0) return false;
  }
  return true;
}

void Connection::finish() const { socket_.finish(Clock::now() + 1s); }

}  // namespace ferry::serve
