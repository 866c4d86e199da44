#include "formats/lookalike.h"

#include <algorithm>
#include <string_view>

namespace ferry {

std::optional<std::string> lookalike(Bytes bytes) {
  if (bytes.empty()) return "is empty; copy or download it again";

  std::string start(as_text(bytes).substr(0, 1024));
  if (start.starts_with("\xef\xbb\xbf")) start.erase(0, 3);
  start.erase(0, start.find_first_not_of(" \t\r\n"));
  std::ranges::transform(start, start.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  const auto has = [&](std::string_view part) { return start.find(part) != std::string::npos; };

  if (start.starts_with("version ") && has("git-lfs")) {
    return "is a git-LFS pointer, not the file itself; run `git lfs pull` in its repository";
  }
  if (start.starts_with('<') &&
      (has("<!doctype html") || has("<html") || has("<head") || has("<body"))) {
    return "is an HTML page, which a server sent in place of the file; download it again from a "
           "direct link";
  }
  if ((start.starts_with('<') && has("<error>")) || start.starts_with("{\"error\"")) {
    return "is a server's error message, sent in place of the file; download it again";
  }
  return std::nullopt;
}

}  // namespace ferry
