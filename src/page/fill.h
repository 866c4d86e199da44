#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ferry::page {

/// The text with each {{name}} replaced by its value. Values are not searched for more.
inline std::string filled(std::string_view text, const std::map<std::string, std::string>& values) {
  std::string result;
  for (std::size_t start = text.find("{{"); start != text.npos; start = text.find("{{")) {
    const std::size_t end = text.find("}}", start);
    result += text.substr(0, start);
    result += values.at(std::string(text.substr(start + 2, end - start - 2)));
    text.remove_prefix(end + 2);
  }
  return result.append(text);
}

}  // namespace ferry::page
