#include "serve/hosts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "os/socket.h"

namespace ferry::serve {
namespace {

/// The lower-case host name in "http://Name:8000" or "[::1]:8000".
std::string name_in(std::string_view address) {
  if (const std::size_t scheme = address.find("://"); scheme != std::string_view::npos) {
    address.remove_prefix(scheme + 3);
  }
  std::string name(address.starts_with('[') ? address.substr(1, address.find(']') - 1)
                                            : address.substr(0, address.find(':')));
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name;
}

}  // namespace

void check_host_and_origin(const HttpRequest& request, std::span<const std::string> allowed) {
  for (const char* header : {"Host", "Origin"}) {
    const std::optional<std::string> value = request.header(header);
    if (!value) continue;
    const std::string name = name_in(*value);
    if (is_loopback(name) || std::ranges::count(allowed, name, name_in) > 0) continue;
    throw HttpError(403,
                    fmt::format("the {} \"{}\" is not this machine; if a proxy of yours sent it, "
                                "start the server with --allow-host",
                                header, *value));
  }
}

}  // namespace ferry::serve
