// Where Windows' sockets differ from Linux's. The build puts one system's on the include path.
#pragma once

#include <winsock2.h>
#include <ws2tcpip.h>

#include "os/socket.h"
#include "os/windows/win32.h"

namespace ferry::sockets {

constexpr int send_flags = 0;
constexpr int receive_flags = 0;
constexpr int sending_side = SD_SEND;
/// Here SO_REUSEADDR would let another program take the port while we listen on it.
constexpr int port_option = SO_EXCLUSIVEADDRUSE;

inline void start() {
  WSADATA unused{};
  ::WSAStartup(MAKEWORD(2, 2), &unused);
}

/// A socket is a kernel handle, which always fits in 32 bits.
inline int without_blocking(SOCKET socket) {
  u_long is_on = 1;
  if (socket != INVALID_SOCKET) ::ioctlsocket(socket, FIONBIO, &is_on);
  return static_cast<int>(socket);
}

inline int open(int family) {
  return without_blocking(::WSASocketW(family, SOCK_STREAM, 0, nullptr, 0,
                                       WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT));
}
inline int accept(int listener) { return without_blocking(::accept(listener, nullptr, nullptr)); }
inline void close(int socket) { ::closesocket(socket); }

inline int poll(int socket, short event, int milliseconds) {
  WSAPOLLFD watched{.fd = static_cast<SOCKET>(socket), .events = event};
  return ::WSAPoll(&watched, 1, milliseconds);
}

inline Socket::Peer peer_of(int socket) {
  char next = 0;
  const int count = ::recv(socket, &next, 1, MSG_PEEK);
  if (count == 0) return Socket::Peer::finished;
  return count > 0 || ::WSAGetLastError() == WSAEWOULDBLOCK ? Socket::Peer::open
                                                            : Socket::Peer::gone;
}

inline std::error_code last_error() { return win32::error_of(::WSAGetLastError()); }
inline std::error_code no_address() { return win32::error_of(WSAEADDRNOTAVAIL); }
inline bool may_try_again() { return ::WSAGetLastError() == WSAEWOULDBLOCK; }
inline bool are_used_up() { return ::WSAGetLastError() == WSAEMFILE; }

}  // namespace ferry::sockets
