#include "serve/http.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>

#include <charconv>
#include <future>
#include <list>

#include "base/error.h"
#include "serve/body.h"
#include "serve/connection.h"
#include "serve/quota.h"
#include "serve/replies.h"

namespace ferry::serve {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Handled = httplib::Server::HandlerResponse;

constexpr std::size_t most_body_bytes_at_once = 1 << 30;
constexpr std::size_t largest_small_body = 1 << 20;
constexpr std::size_t most_connections = 1000;  // A process may usually have 1024 files open.

/// A connection as httplib sees it, and what is known of the request that it is serving.
class Stream : public httplib::Stream {
 public:
  Stream(int descriptor, Clock::duration timeout) : connection(descriptor, timeout) {}

  ssize_t read(char* bytes, std::size_t size) override { return connection.read({bytes, size}); }
  ssize_t write(const char* bytes, std::size_t size) override {
    return connection.write({bytes, size});
  }
  bool is_readable() const override { return connection.has_unread_bytes(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return connection.descriptor(); }
  time_t duration() const override { return 0; }

  Connection connection;
  bool was_refused = false;  ///< httplib then tells the client that the connection closes.
};

/// httplib tells a handler nothing of the stream.
thread_local Stream* current_stream = nullptr;

Refusal incomplete(std::string_view problem = "the body is not as long as its headers say") {
  if (!current_stream->connection.is_late()) return {400, std::string(problem)};
  return {408, "the request did not arrive whole within the server's --timeout"};
}

Refusal too_many_bytes() { return {503, "the server holds too many large requests; try again"}; }

class IncomingRequest : public HttpRequest {
 public:
  IncomingRequest(const httplib::Request& request, const httplib::ContentReader* reader,
                  Quota& body_bytes)
      : request_(request), reader_(reader), share_(body_bytes) {}

  const std::string& method() const override { return request_.method; }
  const std::string& path() const override { return request_.path; }

  std::optional<std::string> header(const std::string& name) const override {
    if (!request_.has_header(name)) return std::nullopt;
    return request_.get_header_value(name);
  }

  std::map<std::string, std::string> query() const override {
    return {request_.params.begin(), request_.params.end()};
  }

  std::string_view read_body(std::size_t aligned_offset) override {
    if (reader_ == nullptr) return {};
    check_body_headers();
    body_ = Body(aligned_offset);
    if (Connection& connection = current_stream->connection; connection.body_left() > 0) {
      read_sized_body(connection);
    } else {
      read_chunks();
    }
    if (body_.bytes().empty())
      throw Refusal(400, "the request has no body; send JSON or a picture");
    return body_.bytes();
  }

  void check_client() override {
    if (current_stream->connection.has_gone()) throw Refusal(499, "the client has gone");
  }

 private:
  /// Large bodies leave room for small ones.
  bool take_room(std::size_t count) {
    const bool is_small = body_.bytes().size() + count <= largest_small_body;
    return share_.try_take(count, is_small ? 0 : most_body_bytes_at_once / 8);
  }

  void read_sized_body(Connection& connection) {
    check_size(connection.body_left());
    while (connection.body_left() > 0) {
      const std::size_t count = connection.read_body(body_.room_for(connection.body_left()));
      if (count == 0) throw incomplete();
      if (!take_room(count)) throw too_many_bytes();
      body_.count_written(count);
    }
  }

  /// They are read to their end even if they are refused, so that the client gets to see why.
  void read_chunks() {
    std::size_t size = 0;
    bool is_kept = true;
    const bool is_whole = (*reader_)([&](const char* bytes, std::size_t count) {
      size += count;
      is_kept = is_kept && size <= largest_body && take_room(count);
      if (is_kept) {
        append({bytes, count});
      } else {
        body_ = Body();
        share_.give_back();
      }
      return true;
    });
    check_size(size);
    if (!is_whole) throw incomplete();
    if (!is_kept) throw too_many_bytes();
  }

  void append(std::string_view chunk) {
    while (!chunk.empty()) {
      const std::span<char> room = body_.room_for(largest_body - body_.bytes().size());
      const std::size_t count = chunk.copy(room.data(), room.size());
      body_.count_written(count);
      chunk.remove_prefix(count);
    }
  }

  static void check_size(std::size_t size) {
    if (size <= largest_body) return;
    throw Refusal(413, fmt::format("the body has {} bytes, and the limit is {} MiB; send it in "
                                   "several requests",
                                   size, largest_body >> 20));
  }

  void check_body_headers() const {
    if (const auto encoding = header("Content-Encoding"); encoding && encoding != "identity") {
      throw Refusal(415, fmt::format("the body is encoded as {}; send it uncompressed", *encoding));
    }
    if (request_.is_multipart_form_data()) {
      throw Refusal(415,
                    "the body is a form; send the file itself, as in curl --data-binary @FILE");
    }
  }

  const httplib::Request& request_;
  const httplib::ContentReader* reader_;
  Quota::Share share_;
  Body body_;
};

/// A thread for each connection. In httplib's pool, one can wait while there is room for more.
class ConnectionThreads : public httplib::TaskQueue {
 public:
  explicit ConnectionThreads(Quota& connections) : connections_(connections) {}

  bool enqueue(std::function<void()> serve) override {
    auto place = std::make_unique<Quota::Share>(connections_);
    while (!place->try_take(1, 0, 1h)) {
    }
    threads_.remove_if(
        [](auto& thread) { return thread.wait_for(0s) == std::future_status::ready; });
    try {
      threads_.push_back(std::async(std::launch::async,
                                    [serve = std::move(serve), place = std::move(place)]() mutable {
                                      const auto held = std::move(place);
                                      serve();
                                    }));
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  void shutdown() override { threads_.clear(); }

 private:
  Quota& connections_;
  std::list<std::future<void>> threads_;
};

void send(Reply reply, httplib::Response& response) {
  response.status = reply.status;
  response.set_content(std::move(reply.body), reply.type);
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
}

/// Tells httplib that there is no body, unless it is in chunks or its length is malformed. httplib
/// would pass it through a small buffer, and with no length would take the next request for it.
void take_over_body(httplib::Request& request, Connection& connection) {
  if (request.has_header("Transfer-Encoding")) return;
  const std::string length = request.get_header_value("Content-Length", "0");
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(length.data(), length.data() + length.size(), size);
  if (error != std::errc() || end != length.data() + length.size()) return;
  connection.expect_body(size);
  request.headers.erase("Content-Length");
  request.set_header("Content-Length", "0");
}

/// Sees every error. One has no body if httplib refused the request before any handler saw it.
void explain(const httplib::Request&, httplib::Response& response) {
  current_stream->was_refused = true;
  if (!response.body.empty()) return;
  const Refusal refusal = response.status == 400
                              ? incomplete("the request line or a header is malformed or too long")
                              : Refusal(response.status, httplib::status_message(response.status));
  send(error_reply(refusal), response);
}

}  // namespace

class HttpServer::Listener : public httplib::Server {
 public:
  Listener(const std::string& host, int port, std::chrono::milliseconds timeout,
           HttpServer::Handler handler)
      : timeout_(timeout), handler_(std::move(handler)) {
    new_task_queue = [this] { return new ConnectionThreads(connections_); };
    set_socket_options(allow_rebinding);  // By default, a second server could share the port.
    set_tcp_nodelay(true);
    set_payload_max_length(std::numeric_limits<std::size_t>::max());  // See read_body().
    set_keep_alive_max_count(std::numeric_limits<int>::max());
    set_keep_alive_timeout(std::chrono::duration_cast<std::chrono::seconds>(timeout));
    set_error_handler(explain);
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST") return Handled::Unhandled;
      send(answer(request, nullptr), response);
      return Handled::Handled;
    });
    Post(R"([\s\S]*)", [this](const httplib::Request& request, httplib::Response& response,
                              const httplib::ContentReader& reader) {
      send(answer(request, &reader), response);
    });
    bind(host, port);
    acceptor_ = std::thread([this] { listen_after_bind(); });
    wait_until_ready();
  }

  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  ~Listener() override {
    is_stopping_ = true;
    stop();
    acceptor_.join();
  }

  int port() const { return port_; }

 private:
  void bind(const std::string& host, int port) {
    errno = 0;
    port_ = port == 0 ? bind_to_any_port(host) : bind_to_port(host, port) ? port : -1;
    if (port_ >= 0) return;
    const bool is_ports_fault = errno == EADDRINUSE || errno == EACCES;
    refuse("cannot listen on {} port {}: {}", host, port,
           is_ports_fault
               ? std::generic_category().message(errno) + "; choose another with --port"
               : "this machine has no such address; give --host one of its own, or 0.0.0.0");
  }

  Reply answer(const httplib::Request& request, const httplib::ContentReader* reader) {
    IncomingRequest incoming(request, reader, body_bytes_);
    return reply_or_error([&] { return handler_(incoming); });
  }

  bool process_and_close_socket(socket_t descriptor) override {
    Stream stream(descriptor, timeout_);
    current_stream = &stream;
    Connection& connection = stream.connection;
    const auto prepare = [&](httplib::Request& request) {
      request.ranges.clear();  // httplib would cut the reply to them.
      take_over_body(request, connection);
    };
    const auto must_leave = [this] {
      return is_stopping_ || connections_.used() == connections_.limit();
    };
    while (connection.wait_for_request(must_leave)) {
      const bool is_last = must_leave();
      bool is_closed = false;
      if (!process_request(stream, "", 0, "", 0, is_last, is_closed, prepare)) break;
      // A client that is still sending would not get to see its reply.
      if (!connection.skip_body() || is_last || is_closed || stream.was_refused) {
        connection.finish();
        break;
      }
    }
    current_stream = nullptr;
    return true;
  }

  Clock::duration timeout_;
  HttpServer::Handler handler_;
  Quota connections_{most_connections};
  Quota body_bytes_{most_body_bytes_at_once};
  std::atomic<bool> is_stopping_ = false;
  int port_ = -1;
  std::thread acceptor_;
};

HttpServer::HttpServer(const std::string& host, int port, std::chrono::milliseconds timeout,
                       Handler handler)
    : listener_(std::make_unique<Listener>(host, port, timeout, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->port(); }

}  // namespace ferry::serve
