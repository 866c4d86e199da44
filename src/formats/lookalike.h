#pragma once

#include <optional>
#include <string>

#include "os/file.h"

namespace ferry {

/// Recognizes what a failed download or checkout leaves in place of a file: nothing, a web page,
/// a server's error, or a git-LFS pointer. The phrase follows the file's name and gives the fix,
/// as in "cat.jpg: is empty; ...". The first kilobyte is enough to tell.
std::optional<std::string> lookalike(Bytes bytes);

}  // namespace ferry
