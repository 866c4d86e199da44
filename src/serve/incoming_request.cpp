#include "serve/incoming_request.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <ranges>

namespace ferry::serve {
namespace {

namespace http = boost::beast::http;

constexpr std::uint32_t largest_head = 16 << 10;
constexpr std::size_t largest_small_body = 1 << 20;

HttpError too_many_bytes() { return {503, "the server holds too many large requests; try again"}; }

void check_size(std::size_t size) {
  if (size <= largest_body) return;
  throw HttpError(413, fmt::format("the body has {} bytes, and the limit is {} MiB; send it in "
                                   "several requests",
                                   size, largest_body >> 20));
}

/// Percent-decodes. `plus` is what a "+" stands for.
std::string percent_decoded(std::string_view text, char plus) {
  std::string plain;
  for (; !text.empty(); text.remove_prefix(1)) {
    unsigned char byte = text[0] == '+' ? plus : text[0];
    const char* digits = text.data() + 1;
    if (byte == '%' && text.size() > 2 &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      text.remove_prefix(2);
    } else if (text[0] == '%') {
      byte = '%';
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

}  // namespace

IncomingRequest::IncomingRequest(Connection& connection, Quota& body_bytes)
    : connection_(connection), share_(body_bytes) {
  parser_.header_limit(largest_head);
  parser_.body_limit(boost::none);  // read_body() enforces it, with a better message.
}

void IncomingRequest::read_head() {
  while (!parser_.is_header_done()) {
    boost::beast::error_code error = http::error::need_more;
    if (!connection_.unread().empty())
      connection_.consume(parser_.put(boost::asio::buffer(connection_.unread()), error));
    if (error == http::error::bad_content_length) throw incomplete();
    if (error && (error != http::error::need_more || !connection_.read_more())) {
      throw incomplete("the request line or a header is malformed or too long");
    }
  }
  const std::string_view target = parser_.get().target();
  method_ = parser_.get().method_string();
  path_ = percent_decoded(target.substr(0, target.find('?')), '+');
  body_left_ = parser_.content_length().value_or(0);
  if (has_foreign_framing()) {
    throw HttpError(415, "the body's Transfer-Encoding is not just chunked; send it uncompressed");
  }
}

std::optional<std::string> IncomingRequest::header(const std::string& name) const {
  const auto found = parser_.get().find(name);
  return found == parser_.get().end() ? std::nullopt : std::optional<std::string>(found->value());
}

std::map<std::string, std::string> IncomingRequest::query() const {
  std::map<std::string, std::string> pairs;
  const std::string_view target = parser_.get().target();
  if (target.find('?') == std::string_view::npos) return pairs;
  for (const auto part : target.substr(target.find('?') + 1) | std::views::split('&')) {
    const std::string_view pair(part.begin(), part.end());
    const std::size_t equals = std::min(pair.find('='), pair.size());
    if (equals > 0)
      pairs.emplace(percent_decoded(pair.substr(0, equals), ' '),
                    percent_decoded(pair.substr(std::min(equals + 1, pair.size())), ' '));
  }
  return pairs;
}

std::string_view IncomingRequest::read_body(std::size_t aligned_offset) {
  if (const auto encoding = header("Content-Encoding"); encoding && encoding != "identity") {
    throw HttpError(415, fmt::format("the body is encoded as {}; send it uncompressed", *encoding));
  }
  if (header("Content-Type").value_or("").starts_with("multipart/form-data")) {
    throw HttpError(415,
                    "the body is a form; send the file itself, as in curl --data-binary @FILE");
  }
  check_size(body_left_);
  if (awaits_continue()) has_continued_ = connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
  body_ = Body(aligned_offset);
  if (parser_.chunked()) read_chunks();
  read_sized_body();
  if (body_.bytes().empty()) throw HttpError(400, "the request has no body; send JSON or an image");
  return body_.bytes();
}

void IncomingRequest::release_body() {
  body_ = Body();
  share_.give_back();
}

void IncomingRequest::check_client() {
  if (connection_.has_gone()) throw HttpError(499, "the client has gone");
}

bool IncomingRequest::awaits_continue() const {
  return !has_continued_ &&
         boost::beast::iequals(parser_.get()[http::field::expect], "100-continue");
}

/// Where such a body ends is not known, so it could be taken for the next request.
bool IncomingRequest::has_foreign_framing() const {
  const std::size_t count = parser_.get().count(http::field::transfer_encoding);
  return count > 1 || (count == 1 && !boost::beast::iequals(
                                         parser_.get()[http::field::transfer_encoding], "chunked"));
}

bool IncomingRequest::keeps_alive() const {
  if (!parser_.is_header_done() || !parser_.keep_alive() || has_foreign_framing()) return false;
  return parser_.chunked() ? parser_.is_done() : body_left_ == 0 || !awaits_continue();
}

bool IncomingRequest::skip_body() {
  std::array<char, 16384> discarded;
  while (body_left_ > 0 && !awaits_continue()) {
    const std::size_t count =
        connection_.read(std::span(discarded).first(std::min(discarded.size(), body_left_)));
    if (count == 0) break;
    body_left_ -= count;
  }
  return body_left_ == 0;
}

void IncomingRequest::read_sized_body() {
  while (body_left_ > 0) {
    const std::size_t count = connection_.read(body_.room_for(body_left_));
    if (count == 0) throw incomplete();
    body_left_ -= count;
    if (!take_room(count)) throw too_many_bytes();
    body_.count_written(count);
  }
}

/// Reads to the last chunk even after refusing the body, so that the client sees the error.
void IncomingRequest::read_chunks() {
  std::array<char, 16384> block;
  std::size_t size = 0;
  bool is_kept = true;
  while (!parser_.is_done()) {
    http::buffer_body::value_type& room = parser_.get().body();
    room = {block.data(), block.size()};
    boost::beast::error_code error = http::error::need_more;
    if (!connection_.unread().empty())
      connection_.consume(parser_.put(boost::asio::buffer(connection_.unread()), error));
    const bool wants_more =
        error == http::error::need_more && connection_.unread().size() < largest_head;
    if (error && error != http::error::need_buffer && (!wants_more || !connection_.read_more()))
      break;
    const std::size_t count = block.size() - room.size;
    size += count;
    is_kept = is_kept && size <= largest_body && take_room(count);
    if (is_kept) {
      append({block.data(), count});
    } else {
      release_body();
    }
  }
  check_size(size);
  if (!parser_.is_done()) throw incomplete();
  if (!is_kept) throw too_many_bytes();
}

/// Large bodies leave room for small ones.
bool IncomingRequest::take_room(std::size_t count) {
  const bool is_small = body_.bytes().size() + count <= largest_small_body;
  return share_.try_take(count, is_small ? 0 : most_body_bytes_at_once / 8);
}

void IncomingRequest::append(std::string_view chunk) {
  while (!chunk.empty()) {
    const std::span<char> room = body_.room_for(largest_body - body_.bytes().size());
    const std::size_t count = chunk.copy(room.data(), room.size());
    body_.count_written(count);
    chunk.remove_prefix(count);
  }
}

HttpError IncomingRequest::incomplete(std::string_view problem) const {
  if (!connection_.is_late()) return {400, std::string(problem)};
  return {408, "the request did not arrive whole within the server's --timeout"};
}

}  // namespace ferry::serve
