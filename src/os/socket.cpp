#include "os/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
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
    pollfd watched{.fd = descriptor, .events = event};
    const int ready =
        ::poll(&watched, 1, static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX)));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

void set_option(int descriptor, int level, int name, bool is_on) {
  const int value = is_on ? 1 : 0;
  ::setsockopt(descriptor, level, name, &value, sizeof value);
}

std::ptrdiff_t transfer(int descriptor, short event, Deadline deadline, const auto& attempt) {
  while (Clock::now() < deadline) {
    const std::ptrdiff_t count = attempt();
    if (count >= 0 || (errno != EAGAIN && errno != EINTR)) return count;
    wait_for(descriptor, event, deadline);
  }
  return -1;
}

}  // namespace

Socket::~Socket() { ::close(descriptor_); }

bool Socket::wait_for_data(Deadline deadline) const {
  return wait_for(descriptor_, POLLIN, deadline);
}

Socket::Peer Socket::peer() const {
  pollfd watched{.fd = descriptor_, .events = POLLRDHUP};
  if (::poll(&watched, 1, 0) <= 0) return Peer::open;
  return (watched.revents & (POLLERR | POLLHUP)) != 0 ? Peer::gone : Peer::finished;
}

std::ptrdiff_t Socket::read(std::span<char> buffer, Deadline deadline) const {
  return transfer(descriptor_, POLLIN, deadline,
                  [&] { return ::recv(descriptor_, buffer.data(), buffer.size(), MSG_DONTWAIT); });
}

std::ptrdiff_t Socket::write(std::string_view bytes, Deadline deadline) const {
  return transfer(descriptor_, POLLOUT, deadline, [&] {
    return ::send(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

void Socket::finish(Deadline deadline) const {
  ::shutdown(descriptor_, SHUT_WR);
  std::array<char, 4096> discarded{};
  while (read(discarded, deadline) > 0) {
  }
}

bool is_loopback(const std::string& host) {
  if (in_addr v4{}; ::inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  in6_addr v6{};
  return ::inet_pton(AF_INET6, host.c_str(), &v6) == 1 ? IN6_IS_ADDR_LOOPBACK(&v6)
                                                       : host == "localhost";
}

Listener::Listener(const std::string& host, int port) {
  const addrinfo wanted{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  int error = EADDRNOTAVAIL;
  if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0)
    found = nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, ::freeaddrinfo);
  for (const addrinfo* address = found; address != nullptr && error != EADDRINUSE;
       address = address->ai_next) {
    const int descriptor =
        socket_.emplace(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0))
            .descriptor();
    // It may take a port that an earlier listener has just left, but not one that is in use.
    set_option(descriptor, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, false);
    if (::bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
        ::listen(descriptor, SOMAXCONN) == 0)
      return;
    error = errno;
  }
  throw std::system_error(error, std::generic_category());
}

int Listener::port() const {
  sockaddr_in6 address{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof address;
  ::getsockname(socket_->descriptor(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::optional<int> Listener::accept(Deadline deadline) const {
  if (!socket_->wait_for_data(deadline)) return std::nullopt;
  const int descriptor = ::accept4(socket_->descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
  if (descriptor < 0) {
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_until(deadline);
    return std::nullopt;
  }
  set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, true);
  return descriptor;
}

}  // namespace ferry
