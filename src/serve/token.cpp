#include "serve/token.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/error.h"
#include "formats/unicode.h"

namespace ferry::serve {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// An empty token is a mistake, and must not leave the server open.
std::string checked(std::string_view text, const std::string& source) {
  const std::string_view token = trimmed(text);
  if (token.empty()) refuse("{}: is empty, expected a token", source);
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter < 0x7f; })) {
    refuse("{}: holds spaces, several lines or letters outside ASCII, expected the token alone",
           source);
  }
  return std::string(token);
}

}  // namespace

std::string find_token(const std::filesystem::path& file) {
  if (!file.empty()) return checked(read_text_file(file), file.string());
  const char* text = std::getenv("FERRY_TOKEN");
  return text == nullptr ? "" : checked(text, "FERRY_TOKEN");
}

bool bears_token(std::string_view authorization, std::string_view token) {
  constexpr std::string_view scheme = "bearer ";
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  if (!std::ranges::equal(authorization.substr(0, scheme.size()), scheme, {}, lower)) return false;
  const std::string_view given = trimmed(authorization.substr(scheme.size()));
  volatile std::size_t difference = given.size() ^ token.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ token[i % token.size()]);
  }
  return difference == 0;
}

}  // namespace ferry::serve
