#include "serve/http.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_RECV_BUFSIZ size_t(65536)
#include <httplib.h>

#include <future>
#include <list>

#include "base/error.h"
#include "base/socket.h"
#include "serve/quota.h"
#include "serve/replies.h"

namespace ferry::serve {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Handled = httplib::Server::HandlerResponse;

constexpr std::size_t largest_body = 256 << 20;
constexpr std::size_t most_body_bytes_at_once = 1 << 30;
constexpr std::size_t most_connections = 1000;  // A process may usually have 1024 files open.

/// httplib's own stream times each read, so a client that sends a byte now and then would stay for
/// ever. This one times the whole request, and the whole reply.
class Connection : public httplib::Stream {
 public:
  Connection(int descriptor, Clock::duration timeout) : socket_(descriptor), timeout_(timeout) {}

  bool wait_for_request(const std::function<bool()>& must_leave) {
    const Deadline idle_until = Clock::now() + timeout_;
    while (!is_readable() && !socket_.wait_for_data(Clock::now() + 100ms)) {
      if (must_leave() || Clock::now() >= idle_until) return false;
    }
    read_until_ = Clock::now() + timeout_;
    return true;
  }

  void finish() const { socket_.finish(Clock::now() + 1s); }
  bool is_late() const { return Clock::now() >= read_until_; }

  ssize_t read(char* destination, std::size_t size) override {
    is_writing_ = false;
    if (unread_.empty()) {
      if (size >= buffer_.size()) return socket_.read({destination, size}, read_until_);
      const std::ptrdiff_t count = socket_.read(buffer_, read_until_);
      if (count <= 0) return count;
      unread_ = {buffer_.data(), static_cast<std::size_t>(count)};
    }
    const std::size_t count = unread_.copy(destination, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    if (!std::exchange(is_writing_, true)) write_until_ = Clock::now() + timeout_;
    return socket_.write({bytes, size}, write_until_);
  }

  bool is_readable() const override { return !unread_.empty(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return socket_.descriptor(); }
  time_t duration() const override { return 0; }

 private:
  Socket socket_;
  Clock::duration timeout_;
  Deadline read_until_;
  Deadline write_until_;
  bool is_writing_ = false;
  std::array<char, 4096> buffer_{};
  std::string_view unread_;
};

/// httplib tells a handler nothing of the stream.
thread_local const Connection* current_connection = nullptr;

Refusal incomplete(std::string_view problem) {
  if (!current_connection->is_late()) return {400, std::string(problem)};
  return {408, "the request did not arrive whole within the server's --timeout"};
}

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

  std::string_view read_body() override {
    if (reader_ == nullptr) return {};
    check_body_headers();
    body_.reserve(std::min<std::size_t>(declared_size(), 4 << 20));
    // A body that is refused is still read to its end, so that the client gets to see why.
    std::size_t size = 0;
    bool is_kept = true;
    const bool is_whole = (*reader_)([&](const char* bytes, std::size_t count) {
      size += count;
      is_kept = is_kept && size <= largest_body && share_.try_take(count);
      if (is_kept) {
        body_.append(bytes, count);
      } else {
        std::string().swap(body_);
        share_.give_back();
      }
      return true;
    });
    check_size(size);
    if (!is_whole) throw incomplete("the body is not as long as its headers say");
    if (size == 0) throw Refusal(400, "the request has no body; send JSON or a picture");
    if (!is_kept) throw Refusal(503, "the server holds too many large requests; try again");
    return body_;
  }

 private:
  std::size_t declared_size() const { return request_.get_header_value_u64("Content-Length"); }

  static void check_size(std::size_t size) {
    if (size <= largest_body) return;
    throw Refusal(413, fmt::format("the body has {} bytes, and the limit is {} MiB; send it in "
                                   "several requests",
                                   size, largest_body >> 20));
  }

  void check_body_headers() const {
    check_size(declared_size());
    if (const auto encoding = header("Content-Encoding")) {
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
  std::string body_;
};

/// A thread for each connection. In httplib's pool, one can wait while there is room for more.
class ConnectionThreads : public httplib::TaskQueue {
 public:
  explicit ConnectionThreads(Quota& connections) : connections_(connections) {}

  bool enqueue(std::function<void()> serve) override {
    auto place = std::make_unique<Quota::Share>(connections_);
    place->wait_and_take(1);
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

/// httplib would cut a reply to a Range, and take all that follows a POST of no stated length for
/// its body, the next request included.
void normalize(httplib::Request& request) {
  request.ranges.clear();
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding")) {
    request.set_header("Content-Length", "0");
  }
}

/// For a request that httplib refused before any handler saw it.
void explain(const httplib::Request&, httplib::Response& response) {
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
    Connection connection(descriptor, timeout_);
    current_connection = &connection;
    const auto must_leave = [this] {
      return is_stopping_ || connections_.used() == connections_.limit();
    };
    while (connection.wait_for_request(must_leave)) {
      const bool is_last = must_leave();
      bool is_closed = false;
      bool was_understood = false;
      const bool was_answered = process_request(connection, "", 0, "", 0, is_last, is_closed,
                                                [&](httplib::Request& request) {
                                                  was_understood = true;
                                                  normalize(request);
                                                });
      if (!was_answered) break;
      if (is_last || is_closed || !was_understood) {
        connection.finish();
        break;
      }
    }
    current_connection = nullptr;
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
