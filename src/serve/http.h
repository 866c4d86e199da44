// The HTTP/1.1 server, with limits on each client's time and memory.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ferry/error.h"

namespace ferry::serve {

constexpr std::size_t largest_body = 256 << 20;
constexpr std::chrono::milliseconds client_poll_interval{50};

/// An error that has a status of its own. Any other gets the status of its kind.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& message) : Error(message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

struct Reply {
  int status = 200;
  std::string type = "application/json";
  std::string body;
  std::map<std::string, std::string> headers;
};

class HttpRequest {
 public:
  virtual ~HttpRequest() = default;

  virtual const std::string& method() const = 0;
  virtual const std::string& path() const = 0;
  virtual std::optional<std::string> header(const std::string& name) const = 0;
  virtual std::map<std::string, std::string> query() const = 0;

  /// Receives a POST's body, once. Until then none of it is held in memory. The byte at
  /// `aligned_offset` is the first of a cache line.
  virtual std::string_view read_body(std::size_t aligned_offset) = 0;

  /// Throws if the client has gone, so that no work is done for it.
  virtual void check_client() = 0;
};

class HttpServer {
 public:
  using Handler = std::function<Reply(HttpRequest&)>;

  /// Listens at once, and calls the handler on each connection's own thread. Port 0 is any that is
  /// free. A client has `timeout` to send a request, to take a reply, and to begin the next.
  HttpServer(const std::string& host, int port, std::chrono::milliseconds timeout, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Stops listening, and waits until every request that has begun is answered.
  ~HttpServer();

  int port() const;

 private:
  class Acceptor;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace ferry::serve
