// One request on a connection, as Boost.Beast parses it.
#pragma once

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "serve/body.h"
#include "serve/connection.h"
#include "serve/http.h"
#include "serve/quota.h"

namespace ferry::serve {

constexpr std::size_t most_body_bytes_at_once = 1 << 30;

class IncomingRequest final : public HttpRequest {
 public:
  IncomingRequest(Connection& connection, Quota& body_bytes);

  /// The request line and the headers. Throws a HttpError.
  void read_head();

  const std::string& method() const override { return method_; }
  const std::string& path() const override { return path_; }
  std::optional<std::string> header(const std::string& name) const override;
  std::map<std::string, std::string> query() const override;
  std::string_view read_body(std::size_t aligned_offset) override;
  void check_client() override;

  /// Gives back the memory of the body that was read.
  void release_body();

  /// Whether another request may follow it, once skip_body() has returned true.
  bool keeps_alive() const;

  /// Discards what is left of the body. False if that never comes.
  bool skip_body();

 private:
  bool awaits_continue() const;
  void read_sized_body();
  void read_chunks();
  bool take_room(std::size_t count);
  void append(std::string_view chunk);
  bool has_foreign_framing() const;
  HttpError incomplete(
      std::string_view problem = "the body is not as long as its headers say") const;

  Connection& connection_;
  boost::beast::http::request_parser<boost::beast::http::buffer_body> parser_;
  std::string method_, path_;
  std::size_t body_left_ = 0;  // Of a Content-Length body, which bypasses the parser.
  bool has_continued_ = false;
  Quota::Share share_;
  Body body_;
};

}  // namespace ferry::serve
