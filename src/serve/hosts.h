// Guards a loopback server against cross-site requests and DNS rebinding. The browser reveals the
// attacking page's name in Origin or Host.
#pragma once

#include <span>
#include <string>

#include "serve/http.h"

namespace ferry::serve {

/// Refuses a request whose Host or Origin is neither this machine nor among `allowed`.
void check_host_and_origin(const HttpRequest& request, std::span<const std::string> allowed);

}  // namespace ferry::serve
