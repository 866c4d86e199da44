#include "doctor/shell.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "os/platform.h"

namespace ferry::doctor {
namespace {

std::string in_quotes(std::string_view word) {
  std::string text = "'";
  for (const char letter : word) {
    text += letter;
    if (letter == '\'') text += is_windows() ? "'" : "\\''";
    // PowerShell also ends a string at these.
    for (const char* mark : {"\u2018", "\u2019", "\u201a", "\u201b"}) {
      if (is_windows() && text.ends_with(mark)) text += mark;
    }
  }
  return text + "'";
}

}  // namespace

std::string shell_word(const std::string& word) {
  const std::string_view plain = is_windows() ? "_-+=.:/\\" : "_-+=.,:/@";
  const auto is_plain = [&](char letter) {
    return std::isalnum(letter & 0xff) != 0 || plain.find(letter) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, is_plain) ? word : in_quotes(word);
}

std::string shell_program(const std::filesystem::path& program) {
  const std::string word = shell_word(program.string());
  return is_windows() && word.starts_with('\'') ? "& " + word : word;
}

std::string set(const std::string& name, const std::string& value) {
  return is_windows() ? fmt::format("$env:{} = {}", name, value)
                      : fmt::format("export {}={}", name, value);
}

std::string unset(const std::string& name) {
  return (is_windows() ? "Remove-Item Env:" : "unset ") + name;
}

std::string put_on_library_path(const std::filesystem::path& folder) {
  return set(library_path_variable(),
             is_windows()
                 ? in_quotes(folder.string() + ";") + " + $env:PATH"
                 : shell_word(folder.string()) + "\"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"");
}

std::string choose_ort() {
  return set("FERRY_ORT_LIBRARY",
             is_windows() ? R"('C:\path\to\onnxruntime.dll')" : "/path/to/libonnxruntime.so");
}

}  // namespace ferry::doctor
