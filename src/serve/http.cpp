#include "serve/http.h"

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "base/error.h"
#include "serve/incoming_request.h"
#include "serve/replies.h"

namespace ferry::serve {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t most_connections = 1000;  // A process may usually have 1024 files open.

std::string head_of(const Reply& reply, bool keeps_alive) {
  namespace http = boost::beast::http;
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n",
      reply.status, std::string_view(http::obsolete_reason(http::int_to_status(reply.status))),
      reply.type, reply.body.size(), keeps_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : reply.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

}  // namespace

/// Each connection has a thread of its own.
class HttpServer::Acceptor {
 public:
  Acceptor(const std::string& host, int port, std::chrono::milliseconds timeout, Handler handler)
      : timeout_(timeout), handler_(std::move(handler)) {
    try {
      port_ = listener_.emplace(host, port).port();
    } catch (const std::system_error& error) {
      const bool is_ports_fault =
          error.code() == std::errc::address_in_use || error.code() == std::errc::permission_denied;
      refuse("cannot listen on {} port {}: {}", host, port,
             is_ports_fault
                 ? error.code().message() + "; choose another with --port"
                 : "this machine has no such address; give --host one of its own, or 0.0.0.0");
    }
    thread_ = std::thread([this] { accept_all(); });
  }
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;

  ~Acceptor() {
    is_stopping_ = true;
    thread_.join();
  }

  int port() const { return port_; }

 private:
  void accept_all() {
    std::list<std::future<void>> threads;
    while (!is_stopping_) {
      threads.remove_if(
          [](auto& thread) { return thread.wait_for(0s) == std::future_status::ready; });
      const std::optional<int> descriptor = listener_->accept(Clock::now() + 50ms);
      if (!descriptor) continue;
      auto connection = std::make_unique<Connection>(*descriptor, timeout_);
      auto place = std::make_unique<Quota::Share>(connections_);
      while (!place->try_take(1, 0, 1h)) {
      }
      try {
        threads.push_back(std::async(std::launch::async, [this, connection = std::move(connection),
                                                          place = std::move(place)]() mutable {
          const auto held = std::move(place);
          serve(*std::exchange(connection, nullptr));
        }));
      } catch (const std::system_error&) {
        continue;  // No thread could be started, so the connection closes.
      }
    }
    listener_.reset();  // Before the wait for the threads, so that new clients are refused at once.
  }

  bool must_leave() const { return is_stopping_ || connections_.used() == connections_.limit(); }

  void serve(Connection& connection) {
    while (connection.wait_for_request([this] { return must_leave(); })) {
      IncomingRequest request(connection, body_bytes_);
      const Reply reply = reply_or_error([&] {
        request.read_head();
        return handler_(request);
      });
      request.release_body();
      const bool keeps_alive = reply.status < 400 && request.keeps_alive() && !must_leave();
      if (!connection.write(head_of(reply, keeps_alive),
                            request.method() == "HEAD" ? std::string_view() : reply.body))
        return;
      // Drain the body: closing on a client that is still sending would lose it the reply.
      if (!request.skip_body() || !keeps_alive) return connection.finish();
    }
  }

  Clock::duration timeout_;
  Handler handler_;
  Quota connections_{most_connections};
  Quota body_bytes_{most_body_bytes_at_once};
  std::atomic<bool> is_stopping_ = false;
  std::optional<Listener> listener_;
  int port_ = -1;
  std::thread thread_;
};

HttpServer::HttpServer(const std::string& host, int port, std::chrono::milliseconds timeout,
                       Handler handler)
    : acceptor_(std::make_unique<Acceptor>(host, port, timeout, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return acceptor_->port(); }

}  // namespace ferry::serve
