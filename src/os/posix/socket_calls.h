// Where Linux's sockets differ from Windows'. The build puts one system's on the include path.
#pragma once

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "os/socket.h"

namespace ferry::sockets {

constexpr int send_flags = MSG_DONTWAIT | MSG_NOSIGNAL;
constexpr int receive_flags = MSG_DONTWAIT;
constexpr int sending_side = SHUT_WR;
/// A listener may take a port that an earlier one has just left, but not one that is in use.
constexpr int port_option = SO_REUSEADDR;

inline void start() {}
inline int open(int family) {
  return ::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}
inline int accept(int listener) { return ::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC); }
inline void close(int socket) { ::close(socket); }

inline int poll(int socket, short event, int milliseconds) {
  pollfd watched{.fd = socket, .events = event};
  return ::poll(&watched, 1, milliseconds);
}

inline Socket::Peer peer_of(int socket) {
  pollfd watched{.fd = socket, .events = POLLRDHUP};
  if (::poll(&watched, 1, 0) <= 0) return Socket::Peer::open;
  return (watched.revents & (POLLERR | POLLHUP)) != 0 ? Socket::Peer::gone : Socket::Peer::finished;
}

inline std::error_code last_error() { return {errno, std::generic_category()}; }
inline std::error_code no_address() { return {EADDRNOTAVAIL, std::generic_category()}; }
inline bool may_try_again() { return errno == EAGAIN || errno == EINTR; }
inline bool are_used_up() { return errno == EMFILE || errno == ENFILE; }

}  // namespace ferry::sockets
