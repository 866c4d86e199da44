#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ferry {

/// One end of the line between a process and its child.
class Channel {
 public:
  struct Ends;  ///< Each system has its own.

  explicit Channel(std::shared_ptr<const Ends> ends) : ends_(std::move(ends)) {}
  static Channel to_parent();

  /// An end that has gone is noticed by reading, not here.
  void write(std::string_view bytes) const;
  void write_line(std::string_view line) const { write(std::string(line) + '\n'); }

  /// Each gives nothing once the other end has closed.
  std::optional<std::string> read_line();
  std::optional<std::string> read(std::size_t bytes);

 private:
  std::size_t read_some(std::span<char> buffer) const;
  bool read_more();

  std::shared_ptr<const Ends> ends_;
  std::string unread_;
};

}  // namespace ferry
