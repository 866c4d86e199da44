#include "os/socket.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace ferry {
namespace {

using Clock = std::chrono::steady_clock;

bool wait_for(int descriptor, short event, Deadline deadline) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd watched{.fd = descriptor, .events = event};
    const int ready = ::poll(&watched, 1, left.count() > 0 ? static_cast<int>(left.count()) : 0);
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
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

void allow_rebinding(int descriptor) {
  const int yes = 1;
  ::setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

}  // namespace ferry
