#include "os/socket.h"

#include <socket_calls.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <system_error>
#include <thread>

namespace ferry {
namespace {

using Clock = std::chrono::steady_clock;

bool wait_for(int descriptor, short event, Deadline deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const int ready = sockets::poll(
        descriptor, event, static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX)));
    if (ready >= 0 || !sockets::may_try_again()) return ready > 0;
  }
}

void set_option(int descriptor, int level, int name, bool is_on) {
  const int value = is_on ? 1 : 0;
  ::setsockopt(descriptor, level, name, reinterpret_cast<const char*>(&value), sizeof value);
}

/// Windows takes any amount into its buffers, so a slow reader would hold that much.
int at_once(std::size_t bytes) { return static_cast<int>(std::min<std::size_t>(bytes, 4 << 20)); }

std::ptrdiff_t transfer(int descriptor, short event, Deadline deadline, const auto& attempt) {
  while (Clock::now() < deadline) {
    const std::ptrdiff_t count = attempt();
    if (count >= 0 || !sockets::may_try_again()) return count;
    wait_for(descriptor, event, deadline);
  }
  return -1;
}

}  // namespace

Socket::~Socket() { sockets::close(descriptor_); }

bool Socket::wait_for_data(Deadline deadline) const {
  return wait_for(descriptor_, POLLIN, deadline);
}

Socket::Peer Socket::peer() const { return sockets::peer_of(descriptor_); }

std::ptrdiff_t Socket::read(std::span<char> buffer, Deadline deadline) const {
  return transfer(descriptor_, POLLIN, deadline, [&] {
    return ::recv(descriptor_, buffer.data(), at_once(buffer.size()), sockets::receive_flags);
  });
}

std::ptrdiff_t Socket::write(std::string_view bytes, Deadline deadline) const {
  return transfer(descriptor_, POLLOUT, deadline, [&] {
    return ::send(descriptor_, bytes.data(), at_once(bytes.size()), sockets::send_flags);
  });
}

void Socket::finish(Deadline deadline) const {
  ::shutdown(descriptor_, sockets::sending_side);
  std::array<char, 4096> discarded{};
  while (read(discarded, deadline) > 0) {
  }
}

bool is_loopback(const std::string& host) {
  sockets::start();
  if (in_addr v4{}; ::inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == 127;
  }
  in6_addr v6{};
  return ::inet_pton(AF_INET6, host.c_str(), &v6) == 1 ? IN6_IS_ADDR_LOOPBACK(&v6)
                                                       : host == "localhost";
}

Listener::Listener(const std::string& host, int port) {
  sockets::start();
  const addrinfo wanted{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  std::error_code error = sockets::no_address();
  if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0)
    found = nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, ::freeaddrinfo);
  for (const addrinfo* address = found; address != nullptr && error != std::errc::address_in_use;
       address = address->ai_next) {
    const int descriptor = socket_.emplace(sockets::open(address->ai_family)).descriptor();
    set_option(descriptor, SOL_SOCKET, sockets::port_option, true);
    set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, false);
    if (::bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
        ::listen(descriptor, SOMAXCONN) == 0)
      return;
    error = sockets::last_error();
  }
  throw std::system_error(error);
}

int Listener::port() const {
  sockaddr_in6 address{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof address;
  ::getsockname(socket_->descriptor(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::optional<int> Listener::accept(Deadline deadline) const {
  if (!socket_->wait_for_data(deadline)) return std::nullopt;
  const int descriptor = sockets::accept(socket_->descriptor());
  if (descriptor < 0) {
    if (sockets::are_used_up()) std::this_thread::sleep_until(deadline);
    return std::nullopt;
  }
  set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, true);
  return descriptor;
}

}  // namespace ferry
