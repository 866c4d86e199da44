// A web page can make its reader's browser post to a server on loopback, and by pointing a name of
// its own at 127.0.0.1 it can read the reply too. The browser gives the page's name away.
#pragma once

#include <span>
#include <string>

#include "serve/http.h"

namespace ferry::serve {

/// Refuses a request whose Host or Origin is neither this machine nor among `allowed`.
void check_host_and_origin(const HttpRequest& request, std::span<const std::string> allowed);

}  // namespace ferry::serve
