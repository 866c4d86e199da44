#include "os/channel.h"

#include <array>
#include <utility>

namespace ferry {

bool Channel::read_more() {
  std::array<char, 16384> block{};
  const std::size_t count = read_some(block);
  unread_.append(block.data(), count);
  return count > 0;
}

std::optional<std::string> Channel::read(std::size_t bytes) {
  while (unread_.size() < bytes) {
    if (!read_more()) return std::nullopt;
  }
  std::string rest = unread_.substr(bytes);
  unread_.resize(bytes);
  return std::exchange(unread_, std::move(rest));
}

std::optional<std::string> Channel::read_line() {
  std::size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    const std::size_t searched = unread_.size();
    if (!read_more()) return std::nullopt;
    end = unread_.find('\n', searched);
  }
  std::optional<std::string> line = read(end + 1);
  line->resize(line->ends_with("\r\n") ? end - 1 : end);
  return line;
}

}  // namespace ferry
