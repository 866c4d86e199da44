#pragma once

#include <string>
#include <vector>

namespace ferry::win32 {

/// One line, which the C runtime of the program that gets it splits into these words again.
inline std::string command_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "\"" : " \"";
    std::size_t backslashes = 0;  // They are doubled only before a quotation mark.
    for (const char letter : word) {
      if (letter == '"') line.append(backslashes + 1, '\\');
      backslashes = letter == '\\' ? backslashes + 1 : 0;
      line += letter;
    }
    line.append(backslashes, '\\') += '"';
  }
  return line;
}

}  // namespace ferry::win32
