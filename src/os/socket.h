#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ferry {

using Deadline = std::chrono::steady_clock::time_point;

/// One end of a connection, which it owns. No call outlasts its deadline.
class Socket {
 public:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  int descriptor() const { return descriptor_; }

  /// True also once the other end has closed.
  bool wait_for_data(Deadline deadline) const;

  /// One that has `finished` sends no more, but may still be reading.
  enum class Peer { open, finished, gone };
  Peer peer() const;

  /// Each gives the number of bytes moved, or -1 on an error or past the deadline. Reading gives 0
  /// at the end.
  std::ptrdiff_t read(std::span<char> buffer, Deadline deadline) const;
  std::ptrdiff_t write(std::string_view bytes, Deadline deadline) const;

  /// Ends our side and discards what still arrives. Closing with data unread would reset the
  /// connection, and the other end might lose what we wrote last.
  void finish(Deadline deadline) const;

 private:
  int descriptor_;
};

/// Whether a name or an address, without a port, can only mean this machine.
bool is_loopback(const std::string& host);

class Listener {
 public:
  /// Port 0 is any that is free. Throws std::system_error.
  Listener(const std::string& host, int port);

  int port() const;

  /// The descriptor of a new connection, if one comes in time.
  std::optional<int> accept(Deadline deadline) const;

 private:
  std::optional<Socket> socket_;
};

}  // namespace ferry
